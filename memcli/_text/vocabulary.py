"""The words that `likeness` gives a meaning to: English and Chinese, and a few from elsewhere."""


def words_in(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


def _standing_for(groups: dict[str, str]) -> dict[str, str]:
    return {word: chosen for chosen, others in groups.items() for word in others.split()}


# Adding or dropping one of these leaves a statement as it was.
FILLERS = words_in("""
    user users a an the and also is are am be do does that this their its very really quite just
    currently now still please indeed actually generally usually typically
    用户 的 地 得 是 也 和 与 及 并 且 很 非常 比较 都 目前 现在 正在 一个 一名 一位 一家 一款 一些
""")

# These say little about a text's topic, though changing one may change its meaning.
GRAMMAR = words_in("""
    about across after all any as at been before being both by can could did during each every for
    from had has have he her here him his how i if in into it me might more most must my near
    now of off on only onto or other our out per shall she should some such than them then there
    these they those through to under up us via was we were what when where whose will with within
    would you your always assistant
    在 了 着 有 为 于 对 把 被 从 到 向 给 个 这 那 他 她 我 其 中 上 里 时 会 能 要 就 还 等 或 比
    一直 一起 已 已经 助手 ユーザー 사용자
    el la los las le les un una une du des de del en y et est es al au con para por que se su
    der die das den dem ein eine einen und ist im mit von zu für il di e o os em um uma com
    usuario usuaria usuário utilisateur utilisatrice benutzer nutzer utente пользователь в и на с
""")

# Verbs that start so many facts that sharing one means little.
LIGHT_VERBS = words_in("like use want work need 喜欢 使用 希望")

# How a summary tends to put what a fact says. Too loose for telling whether two facts are equal.
KINDRED = _standing_for(
    {
        "lives": "based resides residing resident home settled located location",
        "likes": "interests hobbies hobby expects appreciates favors favours",
        "喜欢": "兴趣爱好 爱好",
        "speaks": "fluent speaker native",
        "studies": "student studying enrolled",
        "owns": "owner",
        "uses": "relies rely relying stack",
        "teaches": "teacher",
        "employs": "employee employees",
        "called": "named",
        "named": "called",
        "allergic": "allergy allergies",
        "married": "wife husband spouse",
    }
)

SYNONYMS = _standing_for(
    {
        "like": "likes liking prefer prefers preference love loves enjoy enjoys",
        "use": "uses using",
        "want": "wants",
        "answer": "answers reply replies response responses",
        "app": "apps application applications",
        "day": "daily",
        "week": "weekly",
        "month": "monthly",
        "year": "yearly annually",
        "plan": "intend intends",
        "喜欢": "偏好 喜爱 偏爱 爱",
        "使用": "用",
        "not": "n't cannot never no 不 没有 没 不要 不再 从不 nicht kein keine pas não non не",
        "instead": "rather 而不是 而非",
    }
)

_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
CHINESE_DIGITS = dict(zip("零一二三四五六七八九两", (*range(10), 2), strict=True))
CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}

# Each of these denies what follows it.
DENIALS = words_in("""
    not instead without neither nor avoid avoids avoiding dislike dislikes hate hates
    讨厌 避免 禁止 拒绝 无法 并非
""")
# After one of these, "not" denies the whole clause: "npm must not be used".
AUXILIARIES = words_in("is are was were do does did should must can ca will wo may has have")
CLAUSE_STARTS = words_in(
    ", ; : . ! ? ( ) 。 、 and but because since so while who which 但 并 因为"
)
# What follows one of these has a role: "from A to B" is not "from B to A".
ROLES = words_in("from to over than before after 从 到 比")

# With one of these, a text is about the past, a wish or a mistake; with a shift, or somebody else.
OF_ANOTHER_TIME = words_in("""
    was were formerly former previously once until anymore longer ex stopped quit left sold ended
    finished abandoned cancelled canceled dropped gave lost retired replaced switched moved rarely
    seldom hopes wishes would might considering wrong wrongly mistakenly false outdated
    曾 曾经 以前 过去 之前 去年 放弃 停止 暂停 取消 离职 辞 搬 改 很少 想 将来 有误 错误
""")
SHIFTS = OF_ANOTHER_TIME | words_in("""
    wife husband partner spouse mother father son daughter sister brother cousin niece nephew aunt
    uncle grandmother grandfather friend colleague coworker boss neighbour neighbor flatmate
    roommate
    妻子 丈夫 老婆 老公 父亲 母亲 爸爸 妈妈 儿子 女儿 哥哥 姐姐 弟弟 妹妹 朋友 同事 室友 邻居
""")

# With one of these, a text and its denial may both hold; or it is about one of several people.
UNSPECIFIC = words_in("""
    some sometimes occasionally often whether if who which another 有时 有些 偶尔 是否
    son daughter child kid sister brother cousin niece nephew aunt uncle friend colleague coworker
    neighbour neighbor flatmate roommate client
    儿子 女儿 孩子 哥哥 姐姐 弟弟 妹妹 朋友 同事 室友 邻居
""")

OPPOSITES = dict.fromkeys(words_in("hate hates dislike dislikes 讨厌"), ("not", "like"))
# Whoever a memory is about.
SPEAKERS = words_in("i my m he she his her they 我")
# Verbs that state how things are now, and the other words after which a number is an amount.
PRESENT_TENSE = words_in("""
    is are am has have costs cost weighs keeps owns takes pays earns needs holds sleeps runs drinks
    meets starts ends wakes allows requires lasts use work works lives wears 是 为 有 养 岁
""")
BEFORE_AN_AMOUNT = words_in("at about around only aged size floor 了 着")
# A place that may contain the other one.
REGIONS = words_in("""
    europe asia africa america states usa us uk kingdom britain england scotland wales ireland
    france germany spain portugal italy netherlands belgium switzerland austria poland sweden norway
    denmark finland estonia greece turkey ukraine russia china taiwan japan korea india indonesia
    vietnam thailand australia zealand canada mexico brazil argentina chile egypt nigeria kenya
    israel california texas florida bavaria ontario
    中国 美国 日本 英国 德国 法国 广东 浙江 江苏 四川
""")
