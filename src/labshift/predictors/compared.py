"""The models of one run, of which some are yet to be trained."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from labshift.core.target import Target
from labshift.predictors.about import About, AboutTrained
from labshift.predictors.predictor import Scored
from labshift.training.recipe import Recipe

Model = Recipe | Scored
"""What can be tested: a way to train a predictor, or the values of one that exists."""


@dataclass(frozen=True, eq=False)
class Compared:
    """`about` has every model by its name, in the order given. The first leads."""

    about: dict[str, About]
    recipes: tuple[Recipe, ...]
    scored: tuple[Scored, ...]

    @classmethod
    def of(cls, models: Iterable[Model], threshold: float | Target | None) -> Self:
        """`threshold` is for the models that are to be trained."""
        about, recipes, scored = {}, [], []
        for model in models:
            if isinstance(model, Scored):
                scored.append(model)
                about[model.name] = model.about
            else:
                recipes.append(model)
                about[model.name] = AboutTrained(model.name, threshold, model.describe_model())
        return cls(about, tuple(recipes), tuple(scored))

    @property
    def lead(self) -> About:
        return next(iter(self.about.values()))

    def recorded(self) -> dict[str, Any]:
        """For `run.json`, where a formula or a saved model stands as its digest."""
        recipes = {recipe.name: recipe for recipe in self.recipes}
        return {"models": list((self.about | recipes).values())}
