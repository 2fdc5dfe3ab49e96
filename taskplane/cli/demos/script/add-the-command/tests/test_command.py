import subprocess
import sys
import tempfile
import unittest


class Command(unittest.TestCase):
    def test_a_saved_note_is_found(self):
        with tempfile.TemporaryDirectory() as folder:
            notes = [sys.executable, "-m", "notes", folder]
            subprocess.run([*notes, "save", "shop", "milk"], check=True)
            self.assertEqual(subprocess.check_output([*notes, "find", "milk"], text=True), "shop\n")
