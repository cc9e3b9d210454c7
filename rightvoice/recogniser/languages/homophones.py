"""Common English words that sound alike, or that writers spell either way. Only the context tells them apart."""

import re

_GROUPS = """
    air/heir aisle/isle/i'll allowed/aloud altar/alter ate/eight bare/bear be/bee blew/blue board/bored brake/break
    bread/bred buy/by/bye ceiling/sealing cell/sell cent/scent/sent check/cheque chews/choose coarse/course dear/deer
    dew/due die/dye eye/i/aye fair/fare feat/feet find/fined flew/flu flour/flower for/fore/four forth/fourth
    gait/gate grate/great groan/grown guessed/guest hair/hare hall/haul heal/heel/he'll hear/here heard/herd hi/high
    higher/hire him/hymn hoarse/horse hole/whole hour/our idle/idol in/inn knew/new knight/night knot/not know/no
    knows/nose made/maid mail/male main/mane manner/manor meat/meet missed/mist morning/mourning none/nun oh/owe
    one/won pail/pale pain/pane pair/pear passed/past peace/piece plain/plane pole/poll pray/prey principal/principle
    profit/prophet rain/reign/rein right/rite/write ring/wring road/rode role/roll rose/rows sail/sale scene/seen
    sea/see seam/seem sew/so sight/site soar/sore sole/soul some/sum son/sun stair/stare stake/steak steal/steel
    straight/strait tail/tale their/there/they're threw/through throne/thrown tide/tied to/too/two toe/tow vain/vein
    waist/waste wait/weight ware/wear/where way/weigh weak/week weather/whether which/witch whose/who's wood/would
    your/you're
    okay/kay because/cause/cos/cuz them/em until/till/til yeah/yea um/umm/erm uh/er
"""
_FIRST_OF_GROUP = {word: group.partition("/")[0] for group in _GROUPS.split() for word in group.split("/")}


def sound_of(text: str) -> str:
    """The same for normalised words that a listener cannot tell apart.

    >>> [sound_of(text) for text in ("their", "there", "boy's", "boys", "kay", "we'll", "well")]
    ['their', 'their', 'boys', 'boys', 'okay', "we'll", 'well']
    """
    return _FIRST_OF_GROUP.get(text) or re.sub("'s$", "s", text)
