"""Record a TensorFlow conversion that fails, and the one that fixes it.

Start `convlog serve`, run this, and then `convlog report failures` or `convlog report ops`.
"""

import keras
import tensorflow as tf

import convlog

convlog.init(project="examples")

layers = [keras.Input((8,)), keras.layers.Dense(4), keras.layers.Lambda(tf.math.erf)]
converter = tf.lite.TFLiteConverter.from_keras_model(keras.Sequential(layers, name="gauss"))
try:
    converter.convert()
except Exception:
    print("TFLite has no Erf, so allow TensorFlow's own kernel for it.")
    converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    converter.convert()
