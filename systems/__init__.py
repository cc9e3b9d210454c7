"""The system protocol, the controls, adapters for reference systems, and the runner."""
