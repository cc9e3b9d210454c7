"""The published RightVoice v1's own measures, its shipped scores, and the protocol that makes ours like them."""
