"""The Runtimes page."""

import re

from tests.support.dashboard import days_ago
from tests.support.pages import fill, read
from tests.support.records import converted, op


def test_runtimes_name_the_ops_that_stop_a_model(api):
    fill(api, converted("new", days_ago(1), op("FULLY_CONNECTED", 12)))
    fill(api, converted("plain", days_ago(1), "ADD"))
    text = read(api, "/runtimes?runtime=tflite-2.14&runtime=TFLite-2.17").text
    assert "tflite-2.14 1 of 2 load CSV REST tflite-2.17 2 of 2 load" in text
    assert "new 2.17.0 FULLY_CONNECTED v12 Loads" in text
    assert "plain" not in text


def test_each_format_is_judged_by_its_own_runtimes(api):
    def columns(url):
        return re.findall(r"(\S+) \d of (\d) load", read(api, url).text)

    exported = converted("new", days_ago(1), op("Add", 20), output={"format": "onnx"})
    fill(api, exported)
    assert columns("/runtimes") == [("onnxruntime-1.32", "1")]
    links = read(api, "/runtimes?runtime=onnxruntime-1.16").links
    assert [x for x in links if re.match("/ops/Add.*format=onnx", x)]

    lowered = converted("edge", days_ago(1), "aten::add.out", output={"format": "executorch"})
    fill(api, lowered, converted("plain", days_ago(1), "ADD"))
    assert [count for _, count in columns("/runtimes")] == ["1"] * 6
    assert "Not judged" not in read(api, "/runtimes").text
    assert columns("/runtimes?model_format=executorch") == [("executorch-1.5", "1")]


def test_a_missing_profile_leaves_the_other_runtimes_on_the_page(api):
    fill(api, converted("m", days_ago(1), "ADD"))
    text = read(api, "/runtimes?runtime=app-4.2&runtime=TFLite-2.14").text
    assert "no profile named app-4.2" in text
    assert text.count("1 of 1 load") == 1
