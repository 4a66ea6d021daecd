"""`make test-gpu` leaves out the main conftest.py, whose packages a GPU's machine may lack."""

from tests.support.fixtures import any_folder, endless, folders  # noqa: F401
