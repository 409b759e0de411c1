import halograph
import pytest
from samples import SMALL, speeds, streets


@pytest.fixture(scope="session")
def dataset() -> halograph.Dataset:
    return halograph.prepare(speeds(), edges=streets())


@pytest.fixture(scope="session")
def model(dataset: halograph.Dataset) -> halograph.Model:
    return halograph.train(dataset, **SMALL)
