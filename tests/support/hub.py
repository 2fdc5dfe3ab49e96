"""A remote for pull requests, behind the stand-in for gh."""

from support import gh


class Hub:
    """A remote, and what its people do."""

    def __init__(self, project):
        self.project, self.bare, self.clone = (
            project,
            project.scratch / "remote.git",
            project.scratch / "clone",
        )
        gh.install(project)
        project.commit("Start")
        project.git("clone", "-q", "--bare", ".", self.bare)
        project.git("remote", "add", "origin", self.bare)
        project.git("clone", "-q", self.bare, self.clone)

    def propose(self, *words, code=0):
        return self.project.run("orch-integrate", "--pr", "--per-task", *words, code=code)

    def requests(self):
        return {each["title"].partition(":")[0]: each for each in gh.requests(self.project.control)}

    def branch(self, id):
        return self.requests()[id]["headRefName"]

    def bases(self):
        ids = {each["headRefName"]: id for id, each in self.requests().items()}
        return {id: ids.get(each["baseRefName"], each["baseRefName"]) for id, each in self.requests().items()}

    def git(self, *arguments):
        return self.project.git("-C", self.bare, *arguments)

    def files(self, id):
        """As its pull request shows them."""
        request = self.requests()[id]
        return self.git("diff", "--name-only", f"{request['baseRefName']}...{request['headRefName']}").split()

    def work(self, id):
        return [path for path in self.files(id) if not path.startswith(f"taskplane-tasks/{id}-job/")]

    def change(self, branch, script):
        commands = f"git fetch -q; git checkout -q --detach origin/{branch}; {script}"
        commands += f"; git add -A; git commit -qm Theirs; git push -q origin HEAD:{branch}"
        done = self.project.exec("sh", "-ec", commands, cwd=self.clone)
        assert done.returncode == 0, done.stderr
        return self.git("rev-parse", branch)

    def mark(self, id, **fields):
        every = self.requests()
        every[id] |= fields
        gh.store(self.project.control, list(every.values()))

    def squash(self, id):
        self.change("main", f"git merge -q --squash origin/{self.branch(id)}")
        self.mark(id, state="MERGED")
        self.git("branch", "-D", self.branch(id))
