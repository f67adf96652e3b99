"""The MovieLens 1M film ratings."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.archives import read_named
from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.text_files import decode, filled_lines
from sampan.io import Dataset

_Record = TypeVar("_Record")
_AGES = (1, 18, 25, 35, 45, 50, 56)


class Movie(NamedTuple):
    """A film's genres, and its title without the year."""

    categories: list[str]
    title: str


class User(NamedTuple):
    """A viewer, whose `age` is one of seven groups."""

    is_male: bool
    age: int
    job_id: int


class Movielens(Dataset):
    """A million ratings, of which about `test_ratio` are 'test' and the others 'train'.

    An item is eight arrays: user [1], gender [1] (0 is male), age group [1], job [1], film [1],
    genre ids, title word ids, and twice the rating minus 5 as float64 [1]. `categories_dict` and
    `movie_title_dict` number the genres and words in sorted order.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test"))
        if not 0 <= test_ratio <= 1:
            raise ValueError(f"Movielens: expected a test_ratio from 0 to 1, but got {test_ratio}")
        self.test_ratio = test_ratio
        self.rand_seed = rand_seed
        self.data_file = locate(data_file, "movielens/data", download)
        movies, users, ratings = read_named(
            self.data_file, "movies.dat", "users.dat", "ratings.dat"
        )
        self.movie_info = dict(self._parse("movies.dat", movies, _movie))
        self.user_info = dict(self._parse("users.dat", users, _user))
        films = self.movie_info.values()
        self.categories_dict = _numbered(genre for film in films for genre in film.categories)
        self.movie_title_dict = _numbered(word for film in films for word in _title_words(film))

        rows = np.array(self._parse("ratings.dat", ratings, self._rating)).reshape(-1, 3)
        # The legacy generator gives Paddle's split, and a private one disturbs nobody's draws.
        held_out = np.random.RandomState(rand_seed).random_sample(len(rows)) < test_ratio
        self._ratings = rows[held_out == (self.mode == "test")]

    def _parse(self, name: str, content: bytes, parse: Callable[..., _Record]) -> list[_Record]:
        records = []
        for number, line in filled_lines(decode(content, name, "latin-1")):
            try:
                records.append(parse(*line.split("::")))
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"{self.data_file}: cannot read line {number} of {name}, {line!r}: {error}"
                ) from None
        return records

    def _rating(self, user: str, movie: str, stars: str, _time: str) -> tuple[int, int, float]:
        if int(user) not in self.user_info or int(movie) not in self.movie_info:
            raise ValueError("its user or its film is not listed")
        return int(user), int(movie), float(stars) * 2 - 5

    def __len__(self) -> int:
        return len(self._ratings)

    def __getitem__(self, index: int) -> tuple[NDArray[Any], ...]:
        user_id, movie_id, rating = self._ratings[index]
        user, movie = self.user_info[int(user_id)], self.movie_info[int(movie_id)]
        fields = [
            [user_id],
            [not user.is_male],
            [user.age],
            [user.job_id],
            [movie_id],
            [self.categories_dict[genre] for genre in movie.categories],
            [self.movie_title_dict[word] for word in _title_words(movie)],
        ]
        return *(np.array(field, np.int64) for field in fields), np.array([rating])


def _movie(index: str, title: str, genres: str) -> tuple[int, Movie]:
    return int(index), Movie(genres.split("|"), re.sub(r"\(\d+\)$", "", title).strip())


def _user(index: str, gender: str, age: str, job: str, _postcode: str) -> tuple[int, User]:
    if gender not in ("M", "F") or int(age) not in _AGES:
        raise ValueError(f"expected the gender M or F, and an age among {_AGES}")
    return int(index), User(gender == "M", _AGES.index(int(age)), int(job))


def _title_words(movie: Movie) -> list[str]:
    return movie.title.lower().split()


def _numbered(words: Iterable[str]) -> dict[str, int]:
    return {word: index for index, word in enumerate(sorted(set(words)))}
