import os
import subprocess
import sys

import pytest

from tests.support.files import CNN, FLEX, convlog


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (["check", FLEX, "--forbid", "select"], 1),
        (["check", FLEX, "--forbid", "select", "--format", "json"], 1),
        (["check", CNN, "--forbid", "select"], 0),
        (["upload", "--dry-run", "--format", "json", CNN, CNN.with_name("gone.tflite")], 2),
        (["inspect", CNN, "--format", "textproto"], 0),
    ],
)
def test_a_reader_that_has_left_does_not_change_the_exit_code(arguments, exit_code):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-m", "convlog", *arguments]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert done.returncode == exit_code
    assert "Broken" not in done.stderr


def test_an_error_is_one_line_of_plain_text_whatever_the_file_is_called(tmp_path):
    path, shown = tmp_path / "a\x1b]0;b\nc", f"Error: {tmp_path}/a\\x1b]0;b\\nc: "
    assert convlog("inspect", path, exits=2).stderr == f"{shown}No such file or directory\n"
    path.mkdir()
    assert convlog("inspect", path, exits=2).stderr == f"{shown}this is a folder, not a file\n"
