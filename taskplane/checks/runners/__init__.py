"""Reading failed tests from what test runners print. It needs no flag, plugin or variable."""
