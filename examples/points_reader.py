from dataclasses import dataclass

import numpy as np

from expect_recourse.user.readers.base import Reader
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.predictor import Output, Predictor


@dataclass
class PointsTable:
    """Stands for a model of some other library."""

    points: dict[str, float]

    def total(self, people):
        return sum(people[name] * each for name, each in self.points.items())


class PointsReader(Reader):
    suffixes = (".points",)

    def read(self, model, request):
        if type(model) is not PointsTable:
            return None
        layers = Layers()
        layers.affine(np.array([list(model.points.values())]).T)
        outputs = {"number": Output(model.total)}
        return Predictor(outputs, inputs=list(model.points), parts=(layers.part(),))

    def load(self, path, options):
        pairs = (line.split("=") for line in path.read_text().splitlines())
        return PointsTable({name: float(each) for name, each in pairs})
