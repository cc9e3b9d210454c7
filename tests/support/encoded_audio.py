"""Audio files as recorders leave them."""

from fractions import Fraction

import av
import numpy as np


def encode(path, *tracks, rate=16_000, codec="libopus", format=None, holes=(), start_s=0, options=None, **settings):
    """A track is mono samples, or channels by frames. The packets that start within `holes` (in seconds) are lost."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format, container_options=options) as container:
        tracks = [np.atleast_2d(np.float32(track)) for track in tracks]
        layouts = [("mono", "stereo")[len(track) - 1] for track in tracks]
        streams = [container.add_stream(codec, rate, layout=layout, **settings) for layout in layouts]
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            if codec == "libopus":
                stream.options = {"compression_level": "0"}
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track), "fltp", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start_s * rate)
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                if not any(a <= packet.pts * packet.time_base < b for a, b in holes):
                    container.mux(packet)
    return path
