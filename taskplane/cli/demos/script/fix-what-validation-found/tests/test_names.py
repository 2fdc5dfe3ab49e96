import tempfile
import unittest

from notes.store import save


class Names(unittest.TestCase):
    def test_a_name_cannot_leave_the_folder(self):
        with tempfile.TemporaryDirectory() as folder, self.assertRaises(ValueError):
            save(folder, "../elsewhere", "text")
