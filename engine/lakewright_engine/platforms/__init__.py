"""The platforms whose notebooks the engine can execute."""

from ..utilities import Imitation
from .databricks import Databricks
from .fabric import Fabric

IMITATIONS: dict[str, Imitation] = {"databricks": Databricks(), "fabric": Fabric()}
