import re
import subprocess
import sys

from conftest import ORDER, ROOT

GUIDE = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))


def test_the_examples_print_what_their_comments_say(host, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    host.replies = [ORDER, {"items": [ORDER]}, ORDER]
    printed = subprocess.check_output([sys.executable, "-c", GUIDE], text=True)
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", GUIDE)


def test_mypy_accepts_the_examples_and_infers_the_model(tmp_path):
    types = {
        "aloi.extract('', Order)": "Order",
        "aloi.extract('', list[Order])": "list[Order]",
        "aloi.extract('', {})": "dict[str, Any]",
        "aloi.Schema(Order).parse('')": "Order",
        "next(aloi.extract_many([], aloi.Schema(Order))).value": "Order",
        "asyncio.run(aloi.aextract('', Order))": "Order",
    }
    assertions = "".join(f"assert_type({call}, {kind})\n" for call, kind in types.items())
    (tmp_path / "guide.py").write_text(f"from typing import Any, assert_type\n{GUIDE}{assertions}")
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / "target/mypy", "guide.py"]
    assert "Success" in subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True).stdout
