"""Finding the weights that `pretrained=` names, and downloading them."""

import os
import re
import warnings
from pathlib import Path

from sampan.vision.models import catalogue
from sampan.vision.models.recipe import Recipe, read_recipe, usual_recipe

_WEIGHTS = "model.safetensors"
_SUFFIXES = (".safetensors", ".pdparams")


def locate(name: str, pretrained: bool | str | os.PathLike[str]) -> tuple[Path, Recipe]:
    """The file of weights for the architecture `name`, and how to feed them."""
    if isinstance(pretrained, bool):
        if name in catalogue.TIMM:
            return _from_hub(name, f"timm/{catalogue.TIMM[name]}")
        return _from_paddle(name)
    if pretrained == "paddle":
        return _from_paddle(name)
    path = os.path.expanduser(pretrained)
    if os.path.exists(path):
        return _from_disk(name, Path(path))
    if isinstance(pretrained, str) and not pretrained.endswith((*_SUFFIXES, ".pth", ".pt", ".bin")):
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?", pretrained):
            return _from_hub(name, pretrained)
        if re.fullmatch(r"\w+\.\w+(@[\w.-]+)?", pretrained):
            return _from_hub(name, f"timm/{pretrained}")
    raise FileNotFoundError(
        f"{name}: pretrained={os.fspath(pretrained)!r} is not a file, a folder, or a name on the "
        "Hugging Face hub such as 'timm/resnet18.a1_in1k'"
    )


def _from_disk(name: str, path: Path) -> tuple[Path, Recipe]:
    if path.is_dir():
        found = [path / _WEIGHTS] if (path / _WEIGHTS).is_file() else _weights_in(path)
        if len(found) != 1:
            raise FileNotFoundError(
                f"{name}: expected one .safetensors or .pdparams file in {path}, but found "
                f"{', '.join(file.name for file in found) or 'none'}; pass the file itself"
            )
        path = found[0]
    # Beside a file of another name, a config.json may well be about something else.
    if path.name == _WEIGHTS and path.with_name("config.json").is_file():
        return path, read_recipe(name, path.with_name)
    return path, usual_recipe(name, is_assumed=True)


def _weights_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix in _SUFFIXES)


def _from_hub(name: str, source: str) -> tuple[Path, Recipe]:
    with warnings.catch_warnings():
        # In a notebook without widgets, its progress bars ask for them and then do without.
        warnings.filterwarnings("ignore", "IProgress not found")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, _, revision = source.partition("@")

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(repository, file, revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        try:
            return Path(hf_hub_download(repository, file, revision=revision or None))
        # The client's errors have no common base, and differ between its versions.
        except Exception as error:
            other = " Or use pretrained='paddle'." if name in catalogue.PADDLE_MD5 else ""
            raise OSError(
                f"{name}: could not download {file} of {source} from the Hugging Face hub. Check "
                f"the name, or get {_WEIGHTS} and the .json files from https://huggingface.co/"
                f"{repository} by other means and pass pretrained='their/folder'.{other}\n"
                f"The cause: {error}"
            ) from error

    # The recipe comes first, so that weights of another architecture are not downloaded.
    recipe = read_recipe(name, fetch)
    return fetch(_WEIGHTS), recipe


def _from_paddle(name: str) -> tuple[Path, Recipe]:
    from sampan.datasets.download import cache_folder, fetch_to

    if name not in catalogue.PADDLE_MD5:
        raise ValueError(
            f"{name}: Paddle publishes no weights for this network; pretrained=True takes timm's"
            if name in catalogue.TIMM
            else f"{name}: no pretrained weights are published for this network; pass "
            "pretrained=False, or a file of your own"
        )
    url = catalogue.paddle_url(name)
    path = cache_folder() / "weights" / url.rpartition("/")[2]
    return fetch_to(path, url, catalogue.PADDLE_MD5[name], "pass it as pretrained="), usual_recipe(
        name
    )
