"""Converts twice with a TensorFlow whose main hook point has been renamed."""

import tensorflow as tf
from tensorflow.lite.python import lite

import convlog
from convlog.client.hooks import registry

base = lite.TFLiteConverterBase
run_conversion = base._convert_and_export_metrics
del base._convert_and_export_metrics
lite.TFLiteConverterBaseV2._convert_and_export_metrics = run_conversion

convlog.init()
convlog.init()
function = tf.function(tf.abs).get_concrete_function(tf.TensorSpec([1]))
for _ in range(2):
    print(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()[4:8].decode())
print(registry.status()[0].hooked)
