"""Load a model from a file, without running code from it unless the user says so."""

from pathlib import Path
from typing import Any

from expect_recourse.user.readers.base import FileOptions, Reader, readers
from expect_recourse.user.readers.predictor import UnusableModel
from expect_recourse.user.readers.wrappers import Labelled


def load_model(path: Path, options: FileOptions | None = None) -> Any:
    options, suffix = options or FileOptions(), path.suffix.lower()
    loaders = {suffix: reader for reader in readers()[::-1] for suffix in reader.suffixes}
    if suffix not in loaders:
        raise ValueError(f"{path}: the name of a model must end in {', '.join(sorted(loaders))}.")
    if options.missing is not None and suffix not in (".json", ".ubj"):
        raise ValueError("--missing is for XGBoost's files, which alone do not hold that setting.")
    try:
        model = loaders[suffix].load(path, options)
    except UnusableModel:
        raise
    except ModuleNotFoundError as error:
        raise ValueError(f"To open {path}, install {error.name}.") from error
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = str(error).partition("Stack trace")[0].strip()
        raise ValueError(f"Cannot load the model {path}. {cause}") from error
    return Labelled(model, options.classes) if options.classes else model


class PickleReader(Reader):
    suffixes = (".pkl", ".pickle", ".joblib", ".sav", ".pt", ".pth")

    def load(self, path: Path, options: FileOptions) -> Any:
        if not options.allow_pickle:
            raise UnusableModel(
                f"{path} is a pickle, and opening a pickle runs whatever code is in it. If you "
                "trust the file, add --allow-pickle. A safer way is to save the model with "
                "skops.io.dump."
            )
        if path.suffix.lower() in (".pt", ".pth"):
            import torch

            return torch.load(path, map_location="cpu", weights_only=False)
        import joblib

        return joblib.load(path)
