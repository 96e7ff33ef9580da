from support.frameworks import Pydantic
from support.playing import play

play(Pydantic)
