"""The words by which a sentence is taken apart: English, Chinese, and a few from elsewhere."""

from memcli._text import vocabulary as known
from memcli._text.vocabulary import words_in

CONJUNCTIONS = words_in("and or nor et ou y und oder sowie и или och og")
CONTRASTS = words_in("but yet whereas mais pero aber mas но")
LINKS = CONJUNCTIONS | CONTRASTS | words_in("ni e o noch sondern 和 与 及 、")
# A clause follows, which can stand alone once this word is gone.
BEFORE_A_CLAUSE = words_in("while although though because")
# What follows cannot stand without what came before.
BEFORE_A_TAIL = words_in("""
    which who whom whose where including such especially particularly specifically notably
    mainly mostly primarily with without after before despite due when since unless until rather
    as e.g. i.e. likely possibly via not then aged both sondern qui dont notamment donde welche
    que parce lorsque porque aunque cuando weil obwohl dass wenn da damit während nachdem
""")
# Those of them that begin a tail even with no comma.
BEFORE_ANY_TAIL = words_in("including with after despite due which who where notamment")
# So do these, after a noun: "a nurse based in Lisbon".
DESCRIBING = words_in("""
    based living located working focused focusing engaged specializing specialising specialized
    interested using saved stored studying
""")
# After these, each phrase can go by itself: "works (at Acme) (as a nurse)".
WITH_CIRCUMSTANCES = words_in("""
    live lives lived living work works worked working resides residing studies studied
    studying teaches volunteers employed
""")
# Each of these needs the phrase after its object: "spends August with her aunt".
WITH_TWO_OBJECTS = words_in("""
    spend spends spending spent put puts split splits combine combines compare compares replace
    replaces replaced balance balances
""")
# After one of these, the next word is a verb, whether or not memcli knows it.
BEFORE_A_VERB = words_in("""
    now still then later therefore currently recently subsequently eventually often always never
    sometimes usually typically regularly occasionally frequently
""")
# These point back to an earlier statement: "and has since moved".
AFTER_THAT = r"(?:(?<=has )since|(?<=have )since|later|then|subsequently|therefore|before that,) "
BEFORE_A_JUDGEMENT = words_in(
    "find finds found keep keeps consider considers like likes want wants"
)
# Each of these adds a statement of its own to the words before it.
BEFORE_AN_ADDITION = words_in("before after until without to because so")
BEFORE_A_BARE_VERB = words_in("to can could will would should must may might")
BEFORE_AN_INFINITIVE = r"(?:\w+ )?(?:need|want|hope|plan|intend|aim|have) to "
COUNT = r"(?i)\b(?:two|three|four|five|six|[2-9]) [a-z]|[两三四五六2-9][名个位种项份门]"
BARE_COUNT = r"(?:two|three|four|five|six|[2-6]) [a-z]+s"
A_THING = r"(?i)\b(?:an?|the(?! user)|her|his|their) |一[个只台套款份条辆]"
THE_PAIR = r"\b(?:the two(?! [a-z]+s\b)|the (?:former|latter)|both\b(?![^,;]* and ))|^都"
FOREIGN_PARTICIPLE = r"\w{2,}(?:é|i|u|ado|ido)\b"
FOREIGN_PERFECT = f"(?:a|ont|ha|han) {FOREIGN_PARTICIPLE}"
# Each of these needs the other half of its pair: "因为…所以".
CHINESE_PAIRED = "因为|由于|自从|所以|虽然|一边|既(?!有的)"
# So does the clause after one of these, which in German has its verb first.
BEFORE_A_HALF = "虽然|尽管|(?:Da|Weil|Wenn|Obwohl|Nachdem|Als) "
LONE_NOT_ONLY = r"not only (?!.*\bbut\b)|不仅仅?(?!.*[还也而更且])"
CHINESE_BOTH = "双重|两者|二者"
DASHES = words_in("— -- – -")
HOW_OFTEN = words_in("daily nightly weekly monthly yearly")
AFTER_TWO_NOUNS = words_in("of written sent kept made given")
RELATIVES = words_in("who which whose that qui que")
PLACING = words_in("based living located working studying")
BEFORE_EXAMPLES = words_in("including such especially particularly specifically notably notamment")
BEFORE_A_LIST = words_in("both either")
# In "is currently A and B", these go with both.
SHARED = words_in("currently now also still")
# A tail that begins with one of these is about the user, and reads well by itself.
STANDING_ALONE = words_in("""
    focusing working specializing specialising preferring seeking exploring planning learning
    building leading managing researching studying preparing developing looking aiming
""")

PERSONAL_PRONOUNS = words_in("she he they elle il ella él ele ela sie er она он lei lui")
OTHER_PRONOUNS = words_in("i we it this")
USERS = words_in("""
    user utilisateur utilisatrice usuario usuaria usuário usuária benutzer benutzerin nutzer
    nutzerin utente пользователь
""")
# A sentence about the user may begin with these, though they look like a name there.
TOPICS = words_in("focus work stack role goal priority style location home diet health experience")
SAID_OF_THINGS = words_in("includes included involves involved contains centers centres")
ARTICLES = words_in("a an")
POSSESSIVES = words_in("her his their its my our")
DETERMINERS = (
    ARTICLES
    | POSSESSIVES
    | words_in("""
    the these those this several some many
    le la les un une des du ses sa el los las una sus der die das den dem ein eine einen os um
""")
)
OPENING_A_SUBJECT = (DETERMINERS - ARTICLES) | PERSONAL_PRONOUNS | USERS
PARTICLES = words_in("up out down off")
QUANTIFIERS = words_in("both all most each neither none one two three")
PREPOSITIONS = words_in("""
    in on at to for with of about from by as into across through via over like including toward
    towards around within under between during à au aux de en dans sur pour avec chez con para
    por mit für bei auf gegen von zu im em com в на
""")
_FOREIGN = words_in("""
    le la les une des du et est à au aux dans pour avec elle il el los las una y con para por es
    der das den dem ein eine einen und ist mit für sie ihr em com uma è di и в на
""")
ADVERBS = words_in("""
    also now still just often always never sometimes already not no longer then later once only
    most more very aussi auch también ne
""")
INTRODUCTIONS = words_in("""
    in on at over during since after before as for from by with through throughout when while
    although if despite however meanwhile earlier later today yesterday last most overall
    having like unlike following because previously now then beyond outside also alongside besides
""")
SUBORDINATORS = words_in("when while although if because since after before as")
SUBORDINATE = "(?:Because|Although|Though|Since|When|While|If) "
COPULAS = words_in("is are was were am be been being remains remain est sont ist sind es está é è")
AUXILIARIES = COPULAS | words_in("""
    has have had does do did can could will would should may might must cannot doesn't don't
    didn't isn't aren't wasn't hasn't haven't can't won't hat tiene tem
""")

# Somebody other than the user.
CHINESE_PEOPLE = words_in("""
    妻子 丈夫 老婆 老公 父亲 母亲 爸爸 妈妈 儿子 女儿 哥哥 姐姐 弟弟 妹妹 朋友 同事 室友 邻居
    表哥 表姐 表弟 表妹 爷爷 奶奶 外公 外婆 父母
""")
PEOPLE = CHINESE_PEOPLE | words_in("""
    wife husband partner spouse boyfriend girlfriend mother father mom mum dad parents son
    daughter sister brother sibling cousin niece nephew aunt uncle grandmother grandfather
    grandma grandpa friend colleague coworker boss neighbour neighbor flatmate roommate landlord
    ex mentor mari femme épouse mère père fils fille sœur frère esposo esposa marido madre padre
    hijo hija hermano hermana ehemann ehefrau mann frau mutter vater sohn tochter schwester
    bruder
""")

# What a "she", a "he" or a clause with no subject may go on to speak of.
CHINESE_BEINGS = CHINESE_PEOPLE | words_in("孩子 猫 狗")
BEINGS = (
    PEOPLE | CHINESE_BEINGS | words_in("child children kid kids baby dog cat puppy kitten horse")
)
DENIALS = known.DENIALS | words_in("""
    no never rather n't cannot ne n pas jamais nicht kein keine keinen nie non nunca не
    不 没有 没 不再 从不 未 无
""")
ANOTHER_TIME = (
    r"\b(?:used to|formerly|former |previously(?! \w+ed )|once \w+ed |stopped|quit |gave up"
    r"|previously (?:lived|worked)|moved (?:away|from)|from \d{4} to \d{4}"
    r"|(?<!has )(?<!have )lived in|grew up|(?:was )?born in|(?:considering|deciding) whether"
    r"|(?:wants|hopes|plans|planning|considering) (?:to )?(?:mov|becom|liv|work))|曾经?|以前"
)
WISH = r"(?i)\b(?:(?:wants?|hopes?|hoping|plans?|planning|would like) to|(?:dreams?|thinking) of)\b"
ANY_WISH = r"(?i)\b(?:want|hop|plan|would|dream|think|aim|intend|goal|consider|will|need|wish)"
# These tell nothing of what a text is about.
SILENT = known.FILLERS | known.GRAMMAR | known.CLAUSE_STARTS | CONJUNCTIONS | PERSONAL_PRONOUNS
SILENT |= words_in("s longer anymore a aux dans pour sur avec l d")
# A summary is full of these, and a fact says the same without them.
PADDING = words_in("""
    successfully actively recently recent primarily particularly specifically additionally
    consistently explicitly strongly strong multiple various several including include includes
    indicating demonstrates demonstrated demonstrating shows showing suggesting continues
    continued remains focus focused focusing engaged goes afterwards simultaneously themselves
    himself herself around roughly approximately together back
""")
LIGHT_CHINESE = words_in("""
    喜欢 偏好 喜爱 偏爱 兴趣爱好 爱好 包括 使用 希望 要求 多次 反复 重复 持续 仍然 当前 最近 相关
    进行 问题
""")
MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]

CHINESE_SUBJECT = f"(?:用户|[他她我])的(?:{'|'.join(sorted(CHINESE_PEOPLE))})"
CHINESE_SUBJECT += "|该?用户(?!的)|[他她我](?![们的人])们?"
CHINESE_OTHER_SUBJECT = "[该这其]|系统|项目|团队|公司|助手|用户的|[他她]的"
# Each of these characters is also a part of other words.
CHINESE_CONJUNCTION = (
    "以及|(?<![温缓柔饱平总共亲])和(?![平谐解的])|(?<![参给赠])与(?![其此否])"
    "|(?<![涉普提顾波])及(?![时格])"
)
CHINESE_INTRODUCTION = (
    "然而|此外|同时|另外|最近|近期|目前|因此|随后|[^，]{1,10}(?:方面|期间|以来)|在[^，]{1,20}[后时]"
)
# A list after one of these has a verb at its end, which all of its items need.
# Two verbs may share an object, too.
CHINESE_OPEN = (
    "(?:该?用户|[他她我])?[对在].*"
    "|.*(?:学习|研究|了解|探索|解析|分析|开发|设计|配置|定制|创建|构建|安装|调试)"
)
# What may follow a list, and go with all of its items.
CHINESE_ATTITUDE = "(?:[很都均]|非常)?(?:过敏|感兴趣)$"
CHINESE_ENDING = "(?<![高初中平同均优上相])等(?![级待于候])|(?<![成首京古])都[很非不是会在]"
CHINESE_ENDING += f"|{CHINESE_ATTITUDE}"
# The later clauses of the sentence may still be a part of the wish.
CHINESE_WISH = "希望|要求"
# A clause that begins with one of these has a verb of its own.
CHINESE_OWN_VERB = "[不没正已也还又每常经最目现平周喜偏习希要]"
CHINESE_WHEN = "[上下这本]个?[周月]|[去今明前]年|年[初底]|最近|目前|过去.{1,3}[年月]|.{2}上"
CHINESE_REGION = (
    "省|河北|山西|辽宁|吉林|黑龙江|江苏|浙江|安徽|福建|江西|山东|河南|湖北|湖南|广东|海南|四川|贵州"
    "|云南|陕西|甘肃|青海|台湾|内蒙古|广西|西藏|宁夏|新疆"
)
CHINESE_DISTRICT = r"\w{2,5}[区县镇]"
CHINESE_CITY = (
    "北京|上海|天津|重庆|广州|深圳|杭州|南京|苏州|成都|武汉|西安|长沙|郑州|青岛|厦门|沈阳|香港|台北"
)
# A list after one of these has its verb at the end: "与妻子和母亲同住".
CHINESE_BEFORE_A_VERB = ".{0,2}(?:通过|[与和跟同从给向靠陪带])"
CHINESE_NAME = "[老小阿]?[王李张刘陈杨赵黄周吴徐孙林何郭马](?![末一二三四五六日上时处])"
CHINESE_LINK = "并且|而且|但是|同时|并(?![行发非不未])|且|但"
CHINESE_TAIL = (
    "包括|例如|如(?![果何])|尤其|特别是|涉及|涵盖|导致|反映|表明|显示出|表现出|体现|即|而非"
    "|预算|计划.{0,6}(?:参加|上线|完成|交付)$|已有.{1,3}年|以(?![前后])|能够|它|待(?!人)|.{0,4}(?<!尤)其(?![他它余实次])"
)
CHINESE_VERB = (
    "喜欢|喜爱|爱好|偏好|擅长|熟悉|掌握|使用|关注|关心|包括|涉及|涵盖|负责|学习|研究|了解|具备|具有|"
    "重视|强调|认为|需要|从事|探索|要求|支持|例如|[于是有对会说养吃喝]|(?<![现正存所实])在(?!线)"
)


def is_foreign(words: list[str]) -> bool:
    """Whether they are of a language whose verbs memcli does not know."""
    english = ("the", "and", "is", "of", "to", "with")
    return sum(word in _FOREIGN for word in words) > sum(word in english for word in words)


def plain_preposition(word: str) -> str:
    return "à" if word in ("au", "aux") else word
