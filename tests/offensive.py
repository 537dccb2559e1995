"""Words that the built-in examples must not put on a projector. The list is model-written, and in ROT13."""

import codecs
import re

_WORDS = """
nany nahf nff nffubyr onfgneq ovgpu obbo oernfg pbpx penc phag qnza qvpx qhzo snt snttbg shpx tnl trabpvqr
urecrf uvgyre vqvbg vaprfg wvunq xvyy xvyyrq xvyyvat yrfovna znffnper zbeba zheqre anxrq anmv areq avttre
avccyr ahqr betnfz cnagvrf cravf cvff cbea chffl dhrre enpvfg encr encvfg ergneq ergneqrq frzra frk frkhny
frkl fuvg fynir fyhg fcrez fghcvq fhvpvqr greebevfg gvg htyl intvan juber
"""
_OFFENSIVE = frozenset(codecs.decode(_WORDS, "rot13").split())


def offensive(texts):
    words = {word for text in texts for word in re.findall("[a-z]+", text.lower())}
    return sorted(word for word in words if {word, word.removesuffix("s")} & _OFFENSIVE)
