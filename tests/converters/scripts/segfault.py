"""TensorFlow 2.21 dies calibrating this model. Nothing here knows of convlog, unless asked."""

import resource
import sys

import keras
import numpy as np
import tensorflow as tf

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if "--init" in sys.argv:
    import convlog

    convlog.init()

model = keras.Sequential([keras.Input((5, 3), batch_size=1), keras.layers.LSTM(4)], name="speech")
converter = tf.lite.TFLiteConverter.from_keras_model(model)
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.representative_dataset = lambda: [[np.ones((1, 5, 3), np.float32)]]
converter.convert()
