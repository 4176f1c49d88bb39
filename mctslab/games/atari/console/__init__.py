"""The JIT emulator: a headless Atari 2600 that matches ale-py exactly. See docs/console.md."""
