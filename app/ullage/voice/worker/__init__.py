"""The recogniser's process. Only it loads whisper.cpp, NumPy and the sound system."""
