"""What kind of word an English word is, by a list or else by its ending."""

import re
from functools import cache

from memcli._core.summaries.grammar import ADVERBS, AUXILIARIES, BEFORE_A_VERB
from memcli._text.roots import root_of
from memcli._text.vocabulary import words_in

# These are seldom nouns.
_VERBS = words_in("""
    accept achieve acquire adapt add adjust administer admire admit adopt adore advise afford
    agree aim align allow analyse analyze appear apply appreciate argue arrange arrive ask aspire
    assess assist assume attend automate avoid bake become begin believe belong borrow breed brew
    bring build buy calculate carry celebrate choose collaborate collect combine come communicate
    compare compete compile complain compose configure connect consider consist consult consume
    contain continue contribute convert convey cook create cultivate debug decide define deliver
    demonstrate depend deploy describe develop dictate discuss dislike distrust donate drink drive
    earn eat educate emphasise emphasize employ encourage engage enjoy ensure enter evaluate
    examine exhibit expect explain explore favor favour feel find follow forget foster generate
    get give go grow hate hear hire hold hope identify implement improve include indicate insist
    inspect install integrate intend interpret introduce invest investigate involve join keep knit
    know learn lend like listen live lose love maintain make manage meditate meet migrate need
    negotiate observe operate optimise optimize organise organize oversee owe own participate pay
    perform play prefer prepare preserve prioritise prioritize provide publish pursue read receive
    recommend reduce reflect refuse relax relocate rely remember renovate replace represent
    require reside respond restore retire run save see seek seem sell send serve sew show sing sit
    sleep solve speak specialise specialize spend struggle suffer suggest supervise supply swim take
    teach tell tend think tolerate translate try understand unwind use visit wake want wear weigh
    write
""")
# These are verbs with an "s", or after "they".
_VERBS_OR_NOUNS = words_in("""
    care coach commute coordinate cost cycle edit end focus handle help hike lead look mentor paint
    plan practice practise raise rent ride row ship start stay study travel value volunteer walk
    work
""")
# The past forms that do not end in "ed", each with its verb.
IRREGULAR = dict(
    pair.split(":")
    for pair in words_in("""
        ate:eat became:become began:begin begun:begin bought:buy broke:break brought:bring
        built:build came:come caught:catch chose:choose drew:draw driven:drive drove:drive
        fell:fall felt:feel flew:fly fought:fight found:find gave:give given:give got:get
        grew:grow held:hold kept:keep knew:know learnt:learn led:lead left:left lit:light
        lost:lose made:make met:meet oversaw:oversee paid:pay put:put quit:quit ran:run
        rebuilt:rebuild rewrote:rewrite rode:ride rose:rise said:say sang:sing sat:sit saw:see
        sent:send slept:sleep sold:sell sought:seek spent:spend spoke:speak swam:swim taken:take
        taught:teach told:tell took:take underwent:undergo went:go won:win wore:wear wrote:write
    """)
)
ONLY_AFTER_HAVE = words_in("been begun done driven given gone gotten grown taken written")
# The words of a line say about the same. Some count only with the small word after them.
_AKIN = """
    lead manage oversee head run supervise handle responsible
    start begin launch founded take-up set-up
    plan intend aim hope want try goal
    finish complete
    quit stop resign give-up step-down
    move relocate migrate switch shift swap convert
    get earn obtain land receive gain
    attend take
    research investigate
    consider weigh explore
    seek search look-for
    ask request
    fix repair
    reduce lower cut-back cut-down
    build make create develop compile put-together
    learn pick-up
    give donate
    record log track
    care look-after
    join sign-up belong member
    buy purchase
    concise short brief succinct terse
    job position role
    phd doctorate
    father dad
    mother mom mum
    child children kid
    afraid fear scared
    math maths mathematics
    bike bicycle
"""
AFTER_A_VERB = frozenset(re.findall(r"-(\w+)", _AKIN))
# Each of these is another thing to do with the same object: "writes" or "reviews" a proposal.
DEEDS = {
    "make": words_in("""
        write wrote written draft author build built create develop design implement compose
        撰写 编写 开发 构建 设计 制作
    """),
    "judge": words_in("review audit grade referee judge inspect 评审 审核 审阅 审查 批改"),
    "buy": words_in("buy bought purchase order 购买 买入"),
    "sell": words_in("sell sold 出售 销售 卖出"),
    "rent": words_in("rent lease hire 租用 租住 出租"),
    "teach": words_in("teach taught coach tutor mentor supervise 教授 讲授 辅导 指导"),
    "learn": words_in("learn study attend 学习 参加 备考"),
    "host": words_in("organise organize host chair sponsor fund 组织 主办 主持 资助"),
    "mend": words_in("repair fix debug restore 修理 修复 调试"),
    "translate": words_in("translate 翻译"),
    "end": words_in("cancel reject decline abandon remove retire 取消 拒绝 放弃 删除"),
}
_ADJECTIVES = words_in("""
    short long brief clear direct concise simple plain fast quick deep strong small large new
    old warm calm quiet clean precise accurate thorough robust high low light dark black white
    red blue green fluent familiar keen fond good able open bilingual allergic passionate
    pregnant
""")
_NOT_ADVERBS = words_in("family july italy fly rely reply apply supply assembly rally jelly emily")
_NOT_PARTICIPLES = words_in("during morning evening spring string thing nothing something")
_NOUN_ENDINGS = ("ss", "us", "is", "ics", "ions", "ments", "ities", "ers", "ors", "nces", "selves")


def may_be_a_detail(word: str) -> bool:
    """Whether it only adds to the words before it, as "daily" or "using" does."""
    times = ("last", "next", "since", "near", "ago", "today", "tonight", "yesterday", "tomorrow")
    return (
        word in times or is_adverb(word) or is_participle(word) or is_past(word) or word.isdigit()
    )


def is_bare_verb(word: str) -> bool:
    return word in _VERBS or word in ("be", "have", "do")


def is_adverb(word: str) -> bool:
    return (
        word in ADVERBS
        or word in BEFORE_A_VERB
        or (word.endswith("ly") and word not in _NOT_ADVERBS)
    )


def is_participle(word: str) -> bool:
    if word.startswith(("pre-", "post-", "non-")):  # "post-training stretches"
        return False
    return len(word) > 4 and word.endswith("ing") and word not in _NOT_PARTICIPLES


def is_past(word: str) -> bool:
    if word in IRREGULAR:
        return True
    word = word.removeprefix("co-")
    return len(word) > 3 and word.isalpha() and word.endswith("ed") and word[-3] != "e"


def is_known_verb(word: str) -> bool:
    if word in AUXILIARIES or word in _VERBS or word in IRREGULAR:
        return True
    bases = {word[:-1], word.removesuffix("es"), re.sub("ies$", "y", word)} - {word}
    return word.endswith("s") and not (
        bases.isdisjoint(_VERBS) and bases.isdisjoint(_VERBS_OR_NOUNS)
    )


def is_any_verb_form(word: str) -> bool:
    return is_known_verb(word) or is_past(word) or is_participle(word)


def is_plural_verb(word: str) -> bool:
    return word in ("are", "were") or is_bare_verb(word)


def may_be_a_verb(word: str) -> bool:
    """Whether it ends as a verb does after "she"."""
    return word.isalpha() and word.endswith("s") and not word.endswith(_NOUN_ENDINGS)


def is_adjective(word: str) -> bool:
    endings = ("ical", "nal", "ual", "ial", "tic", "ive", "ous", "ful", "ble", "ent", "ed", "ly")
    is_a_noun = word.endswith(("ness", "ion", "ity", "ment"))
    return word in _ADJECTIVES or (not is_a_noun and (word.endswith(endings) or "-" in word))


def kin_of(word: str, following: str) -> str | None:
    """A key that the words which say about the same have in common."""
    kin, root = _kin_by_root(), root_of(IRREGULAR.get(word, word))
    return kin.get((root, following)) or kin.get((root, ""))


@cache
def _kin_by_root() -> dict[tuple[str, str], str]:
    groups = [line.split() for line in _AKIN.strip().splitlines()]
    words = ((word.partition("-"), f"like {group[0]}") for group in groups for word in group)
    return {(root_of(verb), small_word): key for (verb, _, small_word), key in words}
