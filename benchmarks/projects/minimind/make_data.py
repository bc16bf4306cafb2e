import json
from pathlib import Path

Path("text.jsonl").write_text("".join(json.dumps({"text": f"今天是第 {day} 天。"}) + "\n" for day in range(6)))
