"""A client for Roost that reads a result from all its workers at once, and keeps results by etag.

with roost.Client("grpc://127.0.0.1:8815") as client:
    frame = client.query("SELECT * FROM orders WHERE o_totalprice > ?", [1000]).to_pandas()
"""

from roost._client import Client
from roost._errors import Error
from roost._result import About, Result, Stream

__all__ = ["About", "Client", "Error", "Result", "Stream"]
