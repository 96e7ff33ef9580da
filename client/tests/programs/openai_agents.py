from support.frameworks import OpenAI
from support.playing import play

play(OpenAI)
