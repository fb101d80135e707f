"""Run the named benchmarks, or all of them, sequentially and each in a subprocess.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks [NAME ...]
"""

import subprocess
import sys
from pathlib import Path

paths = sorted(Path(__file__).parent.glob("[a-z]*.py"))
names = sys.argv[1:] or [path.stem for path in paths if "\ndef main(" in path.read_text("utf-8")]
failed_names = []
for name in names:
    print(f"\n# {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"tests.benchmarks.{name}"]):
        failed_names.append(name)
sys.exit(f"Failed benchmarks: {', '.join(failed_names)}" if failed_names else 0)
