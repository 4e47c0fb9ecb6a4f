"""The parts of `cargo xtask bench tasks`. `bench/tasks.py` describes the method."""
