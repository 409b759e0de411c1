import halograph
import pytest
from samples import SMALL, has_gpu, speeds, streets


@pytest.fixture(scope="session")
def dataset() -> halograph.Dataset:
    return halograph.prepare(speeds(), edges=streets())


@pytest.fixture(scope="session")
def model(dataset: halograph.Dataset) -> halograph.Model:
    return halograph.train(dataset, **SMALL)


@pytest.fixture(params=["cpu", "cuda:0"])
def on(request: pytest.FixtureRequest) -> str:
    if request.param != "cpu" and not has_gpu():
        pytest.skip("there is no GPU")
    return request.param
