"""Steps that use every hook that the release's manual lists for plugins."""

# ruff: noqa: RUF012 - The manual writes `defaults` like this.

from moorage.engine.step import Detector, Filter, Weigher
from moorage.model.descheduling import Detection
from moorage.model.errors import InvalidInputError


class EnoughCores(Filter):
    name = "filter_enough_cores"
    topic = "cores"
    defaults = {"spare": 0}

    def __init__(self, params):
        super().__init__(params)
        if params["spare"] < 0:
            raise InvalidInputError("must not be negative", "spare")

    def keep(self, run):
        return run.capacity()[0] - run.load()[0] >= run.request.flavor.vcpus + self.params["spare"]

    def verdict(self, run, host):
        return f"{host} of {len(run.world.hosts)} hosts is short of cores"

    def headline(self, run):
        return f"Nobody has cores for {run.request.instance}."


class NotTheProject(Filter):
    name = "filter_not_the_project"
    domains = ("nova", "pods")
    reads = ("project",)

    def keep(self, run):
        return ~run.candidates.named([run.request.project]) if run.request.project else None


class LoadedMemory(Weigher):
    name = "loaded_memory"
    defaults = {"bonus": {"h01": 0.0}}

    def weigh(self, run, survivors):
        if run.request.project == "unweighed" or run.now <= 0:
            return None
        share = run.load()[1] / run.capacity()[1]
        return (share + run.candidates.spread(self.params["bonus"]))[survivors]

    def contrast(self, run, survivors, better, worse):
        names = run.candidates.names[survivors]
        return f"{names[better]} is fuller than {names[worse]}."

    def remark(self, run, survivors, activations):
        return f"The highest activation of {len(survivors)} is {activations.max():.3f}."


class Databases(Detector):
    name = "databases"

    def detect(self, world, now):
        for name, vm in sorted(world.vms.items()):
            if name.startswith("db-") and vm.host in world.hosts:
                yield Detection(name, vm.host, "it is a database")
