"""The TFLite flatbuffer, read with no TensorFlow."""
