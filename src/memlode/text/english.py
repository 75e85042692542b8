"""Word lists for English."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


STOP_WORDS = _words("""
    a about above after again against all also am an and any anything are aren't as at be because been before
    being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't
    done down during each else ever few for from further had hadn't has hasn't have haven't having he he'd
    he'll her here hers herself him himself his how i i'd i'll i'm i've if in into is isn't it its itself just
    let many me might more most much must my myself no nor not now of off on once only or other our ours
    ourselves out over own please same shall she she'd she'll should shouldn't so some something such than
    that the their theirs them themselves then there these they they'd they'll they're they've this those
    through to too under until up us very was wasn't we we'd we'll we're we've were weren't what when where
    which while who whom whose why will with won't would wouldn't you you'd you'll you're you've your yours
    yourself yourselves
""")

FIRST_PERSON = _words("i me my mine myself i'm i've i'd i'll")
OF_ONESELF = FIRST_PERSON | _words("we us our ours we're we've we'd we'll")

# Everyday words that are also people's names, or labels for a speaker.
NAMES_THAT_ARE_WORDS = _words("""
    amber april art august autumn baker bell bill black brown carol chase chip clay cliff cook dash dawn drew
    faith field ford frank gene grace grant gray green guy hall hill holly hope hunter iris ivy jack jade joy
    june king lane lily long mark max may miles page park pat penny price ray reed rich river rob robin rose
    ruby sky stone sue summer sun ward west white will wood young
    admin agent author caller client customer doctor guest host meeting note notes service speaker support
    teacher team
""")

# A stemmer only cuts endings, so it can't tell that "bought" is "buy". Forms that are as often
# another word ("left", "saw", "rose", "bit") are left out or given to the commoner reading.
_IRREGULAR = """
    become:became begin:began,begun bite:bitten blow:blew,blown break:broke,broken bring:brought build:built
    burn:burnt buy:bought catch:caught choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
    dream:dreamt drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt
    fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten
    give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
    know:knew,known lead:led learn:learnt lend:lent lose:lost make:made mean:meant meet:met pay:paid
    ride:rode,ridden run:ran say:said see:saw,seen seek:sought sell:sold send:sent shake:shook,shaken
    shoot:shot show:shown sing:sang,sung sink:sank,sunk sit:sat sleep:slept speak:spoke,spoken spend:spent
    stand:stood steal:stole,stolen stick:stuck swim:swam,swum take:took,taken teach:taught tear:tore,torn
    tell:told think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
    write:wrote,written child:children foot:feet man:men mouse:mice person:people tooth:teeth wife:wives
    woman:women
"""
BASE_FORMS = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}
