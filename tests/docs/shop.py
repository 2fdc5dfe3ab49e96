"""The small project on which the manual's examples run. Only its agent is a script."""

import json
import shutil

from support.autopilot_project import AutopilotProject, draft, draft_task
from support.project import AGENT

FILES = {
    "prices.py": "def total(cents):\n    return sum(cents)\n",
    "test_prices.py": """\
import unittest

from prices import total


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([250, 199]), 449)
""",
    "Makefile": "test:\n\tpython3 -m unittest\n",
    ".gitignore": "__pycache__/\n",
}
# Its first version forgets a default, which breaks the test.
DISCOUNT = r"""
[ $CALL = 1 ] && default= || default==0
printf 'def total(cents, discount%s):\n    return sum(cents) * (100 - discount) // 100\n' $default > prices.py
summarize 'total() takes a discount in percent. Caveat: it rounds down to whole cents.'; tick
"""
MONEY = r"""
if grep -q 'thousands' "$PROMPT"; then comma=,; says='Thousands are separated by commas.'; fi
printf 'def dollars(cents):\n    return f"${cents / 100:%s.2f}"\n' "$comma" > money.py
summarize "${says:-dollars() formats cents as dollars.}"; tick
"""
RECEIPT = r"""
if ! grep -q 'Plain text' "$PROMPT"; then answer '{"question": "Plain text or HTML?"}'; exit; fi
printf 'from money import dollars\nfrom prices import total\n\n\n' > receipt.py
printf 'def receipt(cents):\n    return f"Total: {dollars(total(cents))}"\n' >> receipt.py
summarize 'receipt() returns the total as plain text.'; tick
"""
TASKS = [
    ("Add a discount", "--scope", "prices.py"),
    ("Format prices", "--scope", "money.py"),
    ("Print a receipt", "--scope", "receipt.py", "--after", "TP-001", "--after", "TP-002"),
]


class Shop(AutopilotProject):
    def __init__(self, scratch):
        super().__init__(scratch, "shop")
        shutil.rmtree(self.root / ".pi")
        self.env["TASKPLANE_OPERATOR_ID"] = "you"
        self.run("config", "--user", "agents.my-agent.command", json.dumps(AGENT))
        self.run("config", "--user", "defaultAgent", "my-agent")
        for path, text in FILES.items():
            self.write(path, text)
        self.commit("Add prices")
        for number, script in enumerate((DISCOUNT, MONEY, RECEIPT), 1):
            self.script(f"TP-00{number}", script)
            self.script(f"TP-00{number}", "verdict APPROVE", "reviewer")

    def new(self):
        """Taskplane has not been set up."""

    def with_config(self):
        self.run("init", "--no-examples", "--no-trial")
        self.commit("Set up Taskplane")

    def with_tasks(self):
        self.with_config()
        for title, *options in TASKS:
            self.run("new", title, "--mission", f"{title}, with a test.", *options)

    def with_obliging_agent(self):
        """No task fails a check or asks a question."""
        self.with_tasks()
        self.script("TP-001", f"CALL=2{DISCOUNT}")
        self.script("TP-003", f'echo Plain text >> "$PROMPT"{RECEIPT}')

    def with_finished_batch(self):
        self.with_obliging_agent()
        self.run("orch", "all")

    def with_broken_test(self):
        self.with_tasks()
        self.write("test_prices.py", FILES["test_prices.py"].replace("449", "450"))
        self.git("commit", "-qam", "Break a test")

    def with_failed_task(self):
        self.with_obliging_agent()
        self.run("config", "maxRetries", "0")
        self.script("TP-002", f'[ $CALL != 1 ] || {{ echo "No module named babel"; exit 1; }}{MONEY}')
        self.run("orch", "all", code=1)

    def with_setup_that_writes_outside(self):
        self.with_tasks()
        (self.scratch / "home/.tool").mkdir()
        self.run("config", "worktrees.setup", "touch ~/.tool/cache")

    def with_planner(self):
        self.prepare()
        tasks = [
            draft_task("csv", title="Write receipts as CSV"),
            draft_task("flag", ["csv"], title="Add a --csv flag"),
        ]
        self.says("planner", "draft", draft(*tasks))
