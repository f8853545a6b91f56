from moorage.engine.step import Filter


class HasTrait(Filter):
    name = "filter_has_trait"
    defaults = {"trait": "CUSTOM_CERTIFIED"}  # A default's type is the parameter's type.

    def keep(self, run):
        return run.candidates.tagged(("trait", self.params["trait"]))

    def verdict(self, run, host):
        return f"it lacks {self.params['trait']}"
