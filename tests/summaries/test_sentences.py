"""What a delete or a correction makes of one summary. All texts are invented."""

import pytest

from memcli._core.summaries.corpus import LiveFacts
from memcli._core.summaries.mending import mend
from memcli._core.summaries.removals import Removed
from tests.support import fact

SAME = None
THREE = "She lives in Exampleton, is allergic to peanuts and has two children."


def mended(summary, old, new="", others=()):
    facts = [fact(f"other{n}", text) for n, text in enumerate(others)]
    facts += [fact("it", new)] if new else []
    document = {"user": {"topOfMind": {"summary": summary}}, "facts": facts}
    done = mend(document, removed := [Removed(fact("it", old), new)], None)
    return done.document["user"]["topOfMind"]["summary"], done.find_left(removed)


def rows(table):
    cells = ([cell.strip() for cell in line.split("|")] for line in table.strip().split("\n\n"))
    return [[" ".join(cell.split()).replace("THREE", THREE) for cell in row] for row in cells]


CUTS = """
Is a radiographer | User, a radiographer, is learning Welsh. | User is learning Welsh.

Both children are at university | With both children at university, he and his wife travel.
| He and his wife travel.

Reads Ursula K. Le Guin | She rows and reads Ursula K. Le Guin. She takes Vitamin D. She sings.
| She rows. She takes Vitamin D. She sings.

Interested in Stoic ethics | He has long been interested in Stoic ethics and the history of maps.
| He has long been interested in the history of maps.

Had a dispute with his landlord | He mentioned a dispute with his landlord, a novel, and a loan.
| He mentioned a novel and a loan.

曾在北京工作 | 用户曾在北京工作，之后加入了一家银行。 | 用户加入了一家银行。

Likes examples | Because he is new, he asks for links, and he likes examples.
| Because he is new, he asks for links.

Younger sister studies law | She shares a flat with her younger sister, who studies law.
| She shares a flat with her younger sister.

Rows | She rows; until then lived abroad. | Until then lived abroad.

Rows | Sein Bericht, die fällig ist, swimming; she rows. | Sein Bericht, die fällig ist, swimming.

Leads a team of six | He manages a team of six and rows. | He rows.

Quit her Saturday job | She rows, and gave up her Saturday job. | She rows.

Bought a canoe | She rows, and is buying a canoe. | She rows.

Uses Redis | The stack includes Flask, Redis, and Vue. | The stack includes Flask and Vue.

Repairs old clocks | She enjoys bread baking, trail running, and repairing old clocks.
| She enjoys bread baking and trail running.

Finished chemotherapy in 2022 | She finished chemotherapy in 2022 and now canoes on Sundays.
| She now canoes on Sundays.

Tested Pulumi | He tested Pulumi and set up logging. | He set up logging.

Retires in 2030 | He rows and retires in 2030, so pensions and savings are on his mind.
| He rows, so pensions and savings are on his mind.

Co-founded Acme in 2021 | User co-founded Acme in 2021 and is raising money.
| User is raising money.

Is writing a thesis | She is writing a thesis while also applying for jobs.
| She is also applying for jobs.

Is selling the farm | He has been selling the farm while nursing his father.
| He has been nursing his father.

Joined a choir | He has joined a choir and begun learning Welsh. | He has begun learning Welsh.

Was promoted in March | She was promoted in March and has since hired two cooks.
| She has hired two cooks.

Trained in Lyon | Trained in Lyon; later ran a hotel kitchen. | Ran a hotel kitchen.

Her van needs a new clutch | She drives a van that needs a new clutch. | She drives a van.

Father has gout | She cares for her father, who has gout, and rows.
| She cares for her father and rows.

Her sister lives nearby | She relies on her sister, who lives nearby, for childcare.
| She relies on her sister, for childcare.

Son Tom lives in Perth | Her son Tom, who lives in Perth, calls on Sundays.
| Her son Tom calls on Sundays.

Dog Rex loves agility trials | His dog, Rex, loves agility trials but is afraid of thunder.
| His dog, Rex, is afraid of thunder.

Retrained as a mediator | She practised law in Nairobi before retraining as a mediator.
| She practised law in Nairobi.

Works at Acme | She is an engineer at Acme with deep knowledge of pumps.
| She is an engineer with deep knowledge of pumps.

Is head of support at Acme | As head of support at Acme, she leads a team of ten.
| She leads a team of ten.

修复过支付超时问题 | 上个月他修复了支付超时问题，并补齐了单元测试。 | 上个月他补齐了单元测试。

Lives in Exampleton | THREE | She is allergic to peanuts and has two children.

Is allergic to peanuts | THREE | She lives in Exampleton and has two children.

User has 2 children. | THREE | She lives in Exampleton and is allergic to peanuts.

Has a peanut allergy | THREE | She lives in Exampleton and has two children.

Is a nurse | Is a nurse, is allergic to penicillin and lives in Exampleton.
| Is allergic to penicillin and lives in Exampleton.

User is pregnant | The user is currently pregnant and planning parental leave.
| The user is currently planning parental leave.

Has diabetes | She has diabetes and cycles to work. | She cycles to work.

Lives in Exampleton | She is based in Exampleton. Her home is Exampleton. She rows. | She rows.

Lives in Exampleton | She lives in Exampleton and collects stamps. | She collects stamps.

Lives in Exampleton | She lives in Exampleton and knits. | She knits.

Lives in Exampleton | She lives in Exampleton with her husband and two children.
| She lives with her husband and two children.

Lives in Exampleton | She is a nurse based in Exampleton. | She is a nurse.

Is a nurse | She is a nurse based in Exampleton. | She is based in Exampleton.

Is a nurse | She is a nurse who lives in Exampleton and keeps bees.
| She lives in Exampleton and keeps bees.

Works at Acme | Senior engineer at Acme, fluent in French. | Senior engineer, fluent in French.

Works at Acme | She works at Acme as a data engineer. | She works as a data engineer.

Works as a data engineer | She works as a data engineer at Acme. | She works at Acme.

Works at Acme | She works at Acme, focusing on warehouse robots, and keeps bees.
| She keeps bees. Focusing on warehouse robots.

Works at Acme | She works at Acme but dreams of the sea. | She dreams of the sea.

Works at Acme | She works at Acme, and her husband teaches maths. | Her husband teaches maths.

Her husband teaches maths | She works at Acme, and her husband teaches maths. | She works at Acme.

Is allergic to peanuts | She is allergic to peanuts, eggs and shellfish.
| She is allergic to eggs and shellfish.

Is allergic to shellfish | She is allergic to peanuts, eggs, and shellfish.
| She is allergic to peanuts and eggs.

Is allergic to eggs and shellfish | She is allergic to peanuts, eggs and shellfish.
| She is allergic to peanuts.

Speaks French | Communicates in English; speaks both French and German.
| Communicates in English; speaks German.

Uses Python | She uses Python, Go and Rust. | She uses Go and Rust.

Is interested in chess | Interested in chess, hiking and old maps.
| Interested in hiking and old maps.

Prefers short answers | The user prefers short answers and dislikes emoji.
| The user dislikes emoji.

Does not eat meat | She does not eat meat and swims daily. | She swims daily.

Does not drink alcohol | She does not drink alcohol or eat pork. | She does not eat pork.

Does not smoke | She doesn't smoke or drink. | She doesn't drink.

Never works on weekends | She never works on weekends or checks email late.
| She never checks email late.

Cannot swim | She cannot swim or ride a bike. | She cannot ride a bike.

Wants to learn Spanish | She wants to learn Spanish and visit Peru. | She wants to visit Peru.

Has asthma | User has asthma and his son has eczema. | His son has eczema.

Has epilepsy | Like her mother, the user has epilepsy. She rows. | She rows.

Speaks French | She speaks French fluently and German badly. | She speaks German badly.

Owns a Vespa | She owns a Vespa, which she parks at work, and a canoe. | She owns a canoe.

Lives in Seattle | She lives in Seattle, Washington, and rows. | She rows.

Works at Stripe | She works at Stripe, a payments company, and rows. | She rows.

Teaches maths | She not only teaches maths but also coaches chess. | She also coaches chess.

User's wife Ana had a miscarriage in 2023 | Ana had a miscarriage in 2023. She rows. | She rows.

Est allergique aux noix | Elle est allergique aux noix, aux œufs et au lait.
| Elle est allergique aux œufs et au lait.

Le gusta el fútbol | Le gusta el fútbol, el cine y la cocina. | Le gusta el cine y la cocina.

Was laid off from Acme in March
| After being laid off from Acme in March, the user started a bakery. | The user started a bakery.

Has ADHD | Because of his ADHD, the user prefers short answers. | The user prefers short answers.

Is building a kiln | She is building a kiln, with a first firing due on Friday.
| A first firing due on Friday.

Likes chess | **Likes:** chess, rowing, maps | **Likes:** rowing, maps

Has a dog named Rex | She has a dog named Rex and a cat. | She has a cat.

Uses Terraform | She uses several tools (Terraform, Ansible) at work.
| She uses several tools (Ansible) at work.

Booked a flight to Oslo | In April, she booked a flight to Oslo and sold her car.
| In April, she sold her car.

Sold her car | Recently, she sold her car. She rows. | She rows.

Sees Dr. Patel weekly about her back | She is seeing Dr. Patel weekly about her back. She rows.
| She rows.

Is repairing the hives | Priorities: 1) repairing the hives; 2) filing taxes.
| Priorities: 2) filing taxes.

User wants invoices sent as PDF by default, with the order number in the subject line and the
bookkeeper copied unless she says otherwise
| She likes plain tools, avoids meetings before ten, and wants invoices sent as PDF by default.
| She likes plain tools and avoids meetings before ten.

The card was declined at the glaze shop.
| Lately: - Bought a wheel - Took on a pupil - The card was declined at the glaze shop.
| Lately: - Bought a wheel - Took on a pupil.

Bought a wheel | Lately: - Bought a wheel - Took on a pupil | Lately: - Took on a pupil

User plans to paint the shed blue | She plans to paint the shed blue.Her aunt visits in July.
| Her aunt visits in July.

The glaze order is late because the pigments have not yet been milled
| The glaze order is late because the pigments have not yet been milled. She rows. | She rows.

The blue jar contains only the reclaimed clay | The blue jar contains only the reclaimed clay and is
kept damp. | The blue jar is kept damp.

Mira Holt sent a calendar invite for the glaze workshop, with no agenda, a dial-in number, a map of
the yard, parking rules and a request to bring aprons, gloves and old towels
| She rows and got a calendar invite from Mira Holt for the glaze workshop. | She rows.

Reads firing logs from a spreadsheet
| She tested a kiln, reading firing logs from a spreadsheet and checking its seals.
| She tested a kiln, checking its seals.

Values even glazes | She mixes by hand, valuing even glazes and cost-effectiveness over speed.
| She mixes by hand, valuing cost-effectiveness over speed.

Does pre-firing checks | She has habits including pre-firing checks, post-firing notes and naps.
| She has habits including post-firing notes and naps.

Is selling the old car | Plans: selling the old car, a new roof, and a trip to Oslo.
| Plans: a new roof and a trip to Oslo.

Is mending the garden fence | Plans: a new roof, mending the garden fence, a trip to Oslo.
| Plans: a new roof, a trip to Oslo.

Yoga eases her knees, hips and back
| She likes naps, tea and yoga, which eases knees, hips and back. | She likes naps and tea.

Is learning a slow serve | He went back to training, first learning a slow serve.
| He went back to training.

Sat the pottery exam on May 10th, 2026 | Job hunting, sat the pottery exam on May 10th, 2026, tired.
| Job hunting, tired.

用户擅长修坯 | 用户擅长拉坯、上釉、修坯等工序。 | 用户擅长拉坯、上釉等工序。

用户喜欢徒步 | 用户喜欢安静的咖啡馆和徒步。 | 用户喜欢安静的咖啡馆。

釉料必须标明日期 | 用户强调釉料必须标明日期、窑门不得敞开。 | 用户强调窑门不得敞开。

用户对花生过敏 | 用户对花生和海鲜过敏。 | 用户对海鲜过敏。

用户正在学习日语 | 近期目标：学习日语、跑马拉松、装修厨房等。 | 近期目标：跑马拉松、装修厨房等。

Does not drink alcohol | She does not drink alcohol, smoke, or eat red meat.
| She does not smoke or eat red meat.

Is saving for retirement | She is saving for retirement and tracks her spending.
| She tracks her spending.

Takes 20 mg of atorvastatin daily | Drugs: atorvastatin (20 mg daily) and lisinopril (20 mg daily).
| Drugs: lisinopril (20 mg daily).

用户不吃香菜 | 用户不吃香菜和葱。 | 用户不吃葱。

用户不喝酒 | 用户不喝酒、不抽烟。 | 用户不抽烟。

小林有六年拉坯经验 | 用户面试了两名学徒：小林（美院毕业，六年拉坯经验）和小周（擅长上釉）。
| 用户面试了两名学徒：小林（美院毕业）和小周（擅长上釉）。

用户习惯用粤语，笔记也以粤语书写 | 习惯用粤语沟通，喜欢徒步和陶艺；在一家书店上班。
| 喜欢徒步和陶艺；在一家书店上班。

用户住在杭州 | 用户住在杭州，对花生过敏，有两个孩子。 | 用户对花生过敏，有两个孩子。

用户喜欢陶艺 | 用户喜欢徒步、摄影和陶艺。 | 用户喜欢徒步和摄影。

用户喜欢徒步 | 用户喜欢徒步、摄影和陶艺。 | 用户喜欢摄影和陶艺。

在一家书店上班 | 喜欢徒步；在一家书店上班。 | 喜欢徒步。

Habite à Lyon | Elle habite à Lyon, est allergique aux arachides et a deux enfants.
| Elle est allergique aux arachides et a deux enfants.

Aime le jazz | Elle habite à Lyon et aime le jazz. | Elle habite à Lyon.

Hat Physik studiert | Er hat Physik und Mathematik studiert. | Er hat Mathematik studiert.

Wohnt in Köln | Sie wohnt in Köln und spielt Cello. | Sie spielt Cello.

Vive en Sevilla | Vive en Sevilla, trabaja en un banco y toca el piano.
| Trabaja en un banco y toca el piano.

Is training for a marathon | He is training for a marathon while recovering from a cold.
| He is recovering from a cold.

用户养了一只叫豆豆的狗 | 用户养了一只叫豆豆的狗和一只叫咪咪的猫。 | 用户养了一只叫咪咪的猫。

用户先清扫工作台 | 近期重点包括：先清扫工作台；登记釉料用量。 | 近期重点包括：登记釉料用量。

用户计划清扫工作台并登记釉料用量 | 她喜欢徒步。近期重点：清扫工作台；登记釉料用量。 | 她喜欢徒步。

Key technical helpers in the kiln project include Ann, Bea, Cem, Dov and Eli
| Key local helpers in the studio include Ann, Bea, Cem, Dov and Eli. She rows. | She rows.

Is vegan | Diet: vegan; Hobbies: chess and hiking. | Hobbies: chess and hiking.

用户患有哮喘 | 健康：患有哮喘；饮食：少油少盐。 | 饮食：少油少盐。

Takes metformin | Health: takes metformin; walks daily. | Health: walks daily.

Lives in Glasgow | The user, who lives in Glasgow, runs a bakery. | The user runs a bakery.

Enjoys bouldering | Interests include bouldering, baking, and chess.
| Interests include baking and chess.

用户喜欢摄影 | 用户的兴趣爱好包括摄影、烘焙和羽毛球。 | 用户的兴趣爱好包括烘焙和羽毛球。

装窑需要提供具体的坯体尺寸才能排好位置 | 用户在准备装窑，待提供具体的坯体尺寸后排好位置。
| 用户在准备装窑。

Uses Python | At work he uses Python, Go, and Rust. | At work he uses Go and Rust.

Enjoys rock climbing | She enjoys rock climbing, cooking, and chess. | She enjoys cooking and chess.

Enjoys fly fishing | He enjoys fly fishing, woodworking, and jazz. | He enjoys woodworking and jazz.

Uses Go and Redis | They work with Go and Redis, and deploy on Kubernetes.
| They deploy on Kubernetes.

Tom grew up in Chennai | Tom grew up in Chennai and moved to Leeds. | Tom moved to Leeds.

Uses Xero for bookkeeping | He relies on Square for sales and Xero for bookkeeping.
| He relies on Square for sales.

Employs six people | She runs a bakery with six employees. | She runs a bakery.

Ada is a partner at Grey LLP | Ada is a partner at Grey LLP, specialising in employment law.
| Ada is specialising in employment law.

Prefers British spelling | She expects British spelling and a formal tone.
| She expects a formal tone.

Finds timers helpful | They find timers and checklists helpful. | They find checklists helpful.

Coaches chess | She not only teaches maths but also coaches chess. | She teaches maths.

用户懂一点俄语 | 他不仅会说四川话，还懂一点俄语。 | 他会说四川话。

Is drafting a chapter | She is preparing for a trial, drafting a chapter, and fixing a roof.
| She is preparing for a trial and fixing a roof.

Fired the blue vase | On April 17, 2026, fired the blue vase. She rows. | She rows.

Живёт в Казани | Она живёт в Казани и играет в шахматы. | Она играет в шахматы.
"""

# Neither cut nor quoted.
OTHER_MATTERS = """
Manages Tom | She is managed by Tom and rows.

Lives in Berlin | User often visits Jonas, a friend who lives in Berlin.

Tiene diabetes | Cuida a su madre, que tiene diabetes, y estudia enfermería.

Lives in Exampleton | She no longer lives in Exampleton.

Lives in Exampleton | She doesn't live in Exampleton.

Does not eat meat | She eats meat.

Works at Acme | Her husband works at Acme.

Her husband works at Acme | She works at Acme.

Lives in Exampleton | She keeps bees and sings.

Prefers tea | She prefers short answers.

Prefers tea to coffee | She prefers coffee to tea.

User's son has asthma | User has asthma.

User manages Tom | Tom manages the user.

Trinkt Kaffee | Er trinkt keinen Kaffee.

用户住在杭州 | 用户不再住在杭州。

用户在书店工作 | 用户的丈夫在书店工作。

Habite à Lyon | Elle n'habite pas à Lyon.

Wohnt in Köln | Sie wohnt nicht in Köln.
"""

# Not cut, but quoted.
DOUBTFUL = """
Tested the news reader | They planned, built, and tested a news reader.

Has been vegan for more than ten years | She has been vegan for over a decade.

No longer performs | She studied piano and, although she no longer performs, still composes.

Has type 2 diabetes | She asked about meal planning for diabetes on night shifts.

Needs to finish the guest list | They still need to finish the guest list and book a band.

Her bakery supplies six cafés | She owns a bakery supplying six cafés.

Partner is called Jonas | She and her partner, Jonas, are planning a wedding.

Runs | She manages a shop.

Uses Python | She uses R rather than Python.

Her zinc is low | She was told that her iron and zinc are low.

Has a rabbit | She has a rabbit, Clover, and a cat that sleeps on it.

Visits her aunt in August | She spends every August with her aunt and her cousins.

Consults for utilities | They split their time between consulting for utilities and writing.

Is taking econometrics | He is taking econometrics and program evaluation.

Makes suits | Having trained in London, they now make suits.

Studied speech therapy | They taught in Korea before returning to Canada to study speech therapy.

Is learning Swedish | User is waiting for a visa and, in the meantime, is learning Swedish.

希望回答简洁 | 用户希望回答简洁，代码附带注释。

英语流利 | 普通话和英语都很流利。

Is 42 | Her shoe size is 42.

Is pregnant | Her cat is pregnant.

Is pregnant | She rows, and the user's cat is pregnant.

Has diabetes | Her dogs have diabetes.

Uses Python | The project uses Python.

Uses Python and Rust | Her team uses Python and Rust.

用户怀孕了 | 她的猫怀孕了。

Has 2 cats and 3 dogs | She has 3 cats and 2 dogs.

Son is 5 and daughter is 8 | Her son is 8 and her daughter is 5.

Has asthma | Both of her sons have asthma.

Has asthma | One of her sons has asthma.

Lives in Exampleton | Most of her friends live in Exampleton.

Has asthma | Her son, Tom, has asthma.

Lives in Exampleton | Her sister, a nurse, lives in Exampleton.

Takes vitamin A | She takes vitamin D.

Server A uses port 80 | Server B uses port 80.

Lives in Exampleton | She sells honey in Exampleton.

Lives in Exampleton | She used to live in Exampleton.

Visited New York | She lives in New York and Boston.

Drinks coffee every morning | She drinks tea every morning.

Prefers green tea | She sells green tea.

The team meets on Tuesday at 10 | The team meets on Thursday at 10.

Has diabetes | She manages her type 2 diabetes well.

Has a daughter | User has a daughter who is seven and loves horses.

Plays the violin | User has a daughter, Emma, who plays the violin.

Is 34 years old | User is a 34-year-old nurse.

Lives in Denver | User is a Denver-based product designer.

Lives in Portland | User lives and works in Portland.

Doesn't eat pork | User eats neither pork nor beef.

Can eat peanuts | User can eat peanuts but not walnuts.

User's son has autism | Leo has autism.

User's salary is $145,000 | User earns $145,000 a year.

用户关注电窑的温度 | 用户关注电窑的温度与湿度。

用户需要均匀的釉面效果 | 用户需要稳定、均匀的釉面效果。

用户重视釉料配方 | 用户重视釉料配方和烧成曲线的双重作用。

用户在定制一台电窑 | 用户持续在配置和定制一台电窑。

用户偏好学徒像同事一样 | 用户偏好学徒像同事一样，能够提出反对意见并独立完成装窑。

用户正在学习青瓷工艺 | 用户正在学习青瓷工艺，已掌握其施釉方法与还原烧成步骤。

用户限定烧窑轮次 | 用户要求先清扫工作台、限定烧窑轮次与时长、登记釉料用量。

Leads the move of the billing service from MySQL to Postgres, due in the autumn
| He leads the move of the search service from MySQL to Postgres.

Takes metformin 500 mg twice daily with meals for diabetes, prescribed by Dr. Reed in March 2025
| She takes glipizide 5 mg twice daily with meals for diabetes, prescribed by Dr. Reed.

Had keyhole surgery on the left knee in June 2024 after a fall on the ice in Oslo
| He had keyhole surgery on the right shoulder in June 2024.

Worked as a senior glaze chemist at Acme in Dublin from 2018 to 2022, focusing on celadon recipes
| He works as a senior glaze chemist in Dublin, focusing on celadon recipes.

用户计划明年四月带父母去京都旅游两周，想看樱花 | 用户计划明年四月带父母去首尔旅游两周。

用户每周二晚上在公司附近的健身房上瑜伽课，已经坚持了两年 | 用户每周四晚上在公司附近的健身房上课。

用户每天早餐后服用二甲双胍500毫克，用于控制2型糖尿病
| 用户每天早餐后服用阿卡波糖50毫克，用于控制2型糖尿病。

User's older daughter has a severe nut allergy and carries a pen to school
| User's younger daughter has a severe nut allergy and carries a pen to school.

用户的大女儿对花生严重过敏 | 用户的小女儿对花生严重过敏。

Takes 10 units of insulin by injection every morning | He takes 10 units of insulin by injection
every evening.

用户计划年底之前在杭州卖一套两居室 | 用户计划年底之前在杭州买一套两居室。

用户住在成都 | 用户是一名住在成都的自由插画师。

用户有30万元房贷 | 用户因为有30万元房贷，所以消费比较谨慎。

Uses Docker | Engineer proficient in Go and Rust who uses Docker, Helm, and Terraform.

用户养了一只金毛犬 | 用户住在苏州，养了一只金毛犬，它每天需要打胰岛素。

用户有一个女儿 | 用户有一个女儿，今年五岁。

Habla inglés | Habla español e inglés con fluidez.

Knows Rust | She knows three languages: Python, Rust and Go.

A confirmé la cuisson du vase bleu
| Le 3 mai 2026, l'apprentie a confirmé la cuisson du vase bleu, fourni un devis.

The kiln heats unevenly | The kiln heats unevenly and is due for repair.

Is Basque | She is probably Basque or grew up in Bilbao.

Finished the glaze chart | She finished the glaze chart, consisting of forty tiles in six shades.

Wants titles in English | She wants titles and captions written in English.

Is writing a grant proposal for the Glaze Foundation on celadon, due 15 May
| Priorities: reviewing a grant proposal for the Glaze Foundation, hiring, and teaching.

用户正在撰写关于青瓷的陶艺基金申请书，5月15日截止 | 近期重点：评审陶艺基金申请书、招聘学徒、备课等。

Solved the puzzle Sliding Window Maximum on 2026-04-21
| She practises methods including Two Pointers, Sliding Window and Prefix Sums.

Today is May 21st, 2026, eleven days after May 10th
| She asked for the news of May 10th and May 21st 2026.

Has a dog named Biscuit | She lives with her wife and a dog named Biscuit, who needs insulin.

Is keen on wood kilns | She is keen on wood kilns, especially on selling used chimney bricks.

Has a dog named Max | He has two pets, a dog named Max and a cat named Luna.

Enjoys hiking | She enjoys hiking and photography, often combining the two.

用户养了一只叫豆豆的狗 | 用户养了一只叫豆豆的狗和一只猫。

Asked twice about the glaze | She asked twice about the glaze, seeking a recipe for celadon.

A confirmé la cuisson du vase bleu | Elle a confirmé la cuisson du vase bleu, fourni un devis.

The search service runs on AWS | The billing service and the search service run on AWS.

Lives in Exampleton | Tom lives in Exampleton.

Prefers markdown format for documentation and reports
| Prefers creating markdown review files.

Solved the puzzle Sliding Window Maximum on 2026-04-21
| On 2026-04-21, she solved 27 puzzles including graphs, sliding window tricks, and trees.

Has a 12-year-old daughter | He rows and shares custody of his 12-year-old daughter.

Drives a Honda Civic | She is comparing cars, since her Honda Civic needs a clutch.

Uses Arch Linux | Uses Neovim, tmux, and Arch Linux for daily work.

Sells milk to a dairy | He sells milk to a dairy, while the rest goes to a cheesemaker.

Hat 2015 die Prüfung abgelegt | 2015 hat sie die Prüfung abgelegt und 2018 den Betrieb übernommen.

用户正在准备PMP考试 | 最近在准备PMP考试，计划明年三月参加。

Plays bass in a band | They play bass in a band, crochet, and run a chess club.

Finds timers helpful | They find checklists and timers helpful.

Has an exam on 4 May | She is anxious about an exam on 4 May and has made cards for it.

Her daughter Ann lives in Perth | Her daughter Ann lives in Perth, and they call every Saturday.

Is a student at McGill | She is a student at McGill, minoring in statistics.

Is a senior engineer at Finlo | Senior engineer at Finlo, where she leads a team.

Served in the navy for six years | He served in the navy for six years before joining the post.

Sucht einen Gesellen | Außerdem sucht er einen Gesellen und plant einen Urlaub.

Ist in Rostock aufgewachsen
| Er ist in Rostock aufgewachsen, war drei Jahre auf der Walz und hat 2008 die Prüfung abgelegt.

Hat eine Nussallergie | Da er eine Nussallergie hat, fragt er oft nach Rezepten.

用户每天走六千步 | 虽然膝盖不好，但仍坚持每天走六千步。

用户考虑在余杭区买房 | 用户正在准备考试，同时考虑在余杭区买房，预算约400万元。

Plays bass in a band | They play bass in a band and like a casual tone.

Coaches the softball team | He coaches the softball team, fishes for walleye, and is selling a car.

Sees a therapist | After breaking up with their partner Sam in May, they began seeing a therapist.

Is saving for a trip | They're saving for a trip, and are weighing two offers.

Bought a used van | He bought a used van, financed through a credit union.

用户使用抖音做推广 | 他通过美团和抖音做推广。

用户与母亲同住 | 用户58岁，现与妻子和母亲同住。

用户在成都经营一家川菜馆 | 老周在成都经营一家川菜馆，店里有八名员工。

用户是一家电商公司的产品经理 | 用户是杭州一家电商公司的产品经理，负责搜索业务。

用户有失眠问题 | 由于长期加班，最近失眠比较严重。

Prefiere respuestas breves | Habla italiano, y prefiere respuestas breves y con fuentes.

Ha empezado un tratamiento | Además, ha empezado un tratamiento y quiere reducir su jornada.

Lives in Boston | She lives in Boston, where she was born and raised.

Lives in Austin | He lives in Austin, Texas, with his wife.

Lives in Rotterdam | Based in Rotterdam with their partner and daughter.

Specializes in sourdough and pastries
| She owns a bakery with six employees that specializes in sourdough and pastries.

Drives a Honda Civic | He drives a Honda Civic that he inherited from his father.

Works at Acme | She works at Acme, which was bought by Globex.

用户不吃辣 | 用户不吃辣和香菜。

Is keen on wood kilns | She is keen on wood kilns, specifically anagama.

Claybook is an open notebook for glaze recipes, built on SQLite and released in 2026
| She researched open notebooks including Claybook (glaze recipes).

Der Nutzer lernt Spanisch | Der Nutzer lernt Spanisch, weil er nach Madrid ziehen möchte.

Bob works at Acme | Ann works at Acme.

Bob works at Acme | She works at Acme.

Has a knee operation booked at Exampleton Clinic on 4 May 2026
| Crutches and a taxi must be found before the knee operation.
"""

CORRECTIONS = """
Lives in Exampleton | Lives in Lisbon | She lives in Exampleton and keeps bees.
| She lives in Lisbon and keeps bees.

Lives in Exampleton | Lives in Lisbon | A nurse based in Exampleton. | A nurse based in Lisbon.

Lives in Exampleton | Lives in Lisbon | She has lived happily in Exampleton since her studies ended.
| She has lived happily in Lisbon since her studies ended.

Lives in York | Lives in New York | She lives in York and rows. | She lives in New York and rows.

Has two children | Has three children | THREE
| She lives in Exampleton, is allergic to peanuts and has three children.

Is allergic to peanuts | Is allergic to walnuts | She is allergic to peanuts and eggs.
| She is allergic to walnuts and eggs.

Is a nurse | Is an engineer | She is a nurse and rows. | She is an engineer and rows.

Takes 50 mg of sertraline | Takes 100 mg of sertraline
| She takes 50 mg of sertraline and 50 mg of losartan.
| She takes 100 mg of sertraline and 50 mg of losartan.

Takes 20 mg of atorvastatin daily | Takes 40 mg of atorvastatin daily
| He takes atorvastatin 20 mg daily and lisinopril 20 mg daily.
| He takes atorvastatin 40 mg daily and lisinopril 20 mg daily.

Takes 20 mg of atorvastatin daily | Takes 40 mg of atorvastatin daily
| He takes atorvastatin 20 mg at night plus lisinopril 20 mg daily.
| He takes atorvastatin 20 mg at night plus lisinopril 20 mg daily.

Takes 20 mg of atorvastatin daily | Takes 40 mg of atorvastatin daily
| Drugs: atorvastatin (20 mg daily), lisinopril (20 mg daily) and aspirin.
| Drugs: atorvastatin (40 mg daily), lisinopril (20 mg daily) and aspirin.

Uses React 17 with Redux for the shop dashboard | Uses React 19 with Redux for the shop dashboard
| The shop dashboard uses React 17 with Redux; the admin panel also uses React 17.
| The shop dashboard uses React 19 with Redux; the admin panel also uses React 17.

Has 2 cats | Has 3 cats | She has 2 cats and 2 dogs. | She has 3 cats and 2 dogs.

Uses Python | Uses Go | She uses Python, Go and Rust. | She uses Go and Rust.

Lives in Seattle | Lives in Austin | She lives in Seattle, Washington, and rows. | She rows.

Lives in Portland | Lives in Salem | She lives and works in Portland.
| She lives and works in Portland.

Uses Vue | Uses React | She uses Vue 3. She rows. | She rows.

Prefers tea | Prefers green tea | She prefers tea. | She prefers tea.

Lives in Exampleton | Is based in Exampleton | She lives in Exampleton. | She lives in Exampleton.

Likes tea and coffee | Likes tea | She likes tea and coffee, and rows. | She likes tea, and rows.

Lives in Exampleton | No longer lives in Exampleton | THREE
| She is allergic to peanuts and has two children.

Lives in Exampleton | Used to live in Exampleton | THREE
| She is allergic to peanuts and has two children.

Lives in Exampleton | Moved to a farm near the coast last spring | THREE
| She is allergic to peanuts and has two children.

Lives in Exampleton | Lives in Portsea | Once based in Exampleton, she now lives in Portsea.
| Once based in Exampleton, she now lives in Portsea.

Lives in Exampleton | Lives in Lisbon | Her sister lives in Exampleton.
| Her sister lives in Exampleton.

Lives in Exampleton | Lives in Lisbon | She lives in Exampleton and often visits Lisbon.
| She lives in Lisbon and often visits Lisbon.

Sees the dentist on 4 May at 10:00 | Sees the dentist on 4 May at 11:30
| She sees the dentist on 4 May. | She sees the dentist on 4 May.

用户住在杭州 | 用户住在苏州 | 用户住在杭州，喜欢徒步。 | 用户住在苏州，喜欢徒步。

Is 34 years old | Is 35 years old | She has a house that is 34 years old.
| She has a house that is 34 years old.

Lives in Toronto | Lives in Ottawa | She works for a company based in Toronto.
| She works for a company based in Toronto.

用户今年30岁 | 用户今年31岁 | 用户有一个哥哥，今年30岁。 | 用户有一个哥哥，今年30岁。

用户住在苏州 | 用户住在厦门 | 用户住在江苏苏州，从事外贸工作。 | 用户从事外贸工作。

Works at Acme | Works at Globex | She has worked at Acme since 2015 and rows. | She rows.

用户住在杭州 | 用户住在上海 | 用户住在杭州西湖区，每天骑车。 | 用户每天骑车。

用户每天服用氯沙坦50毫克 | 用户每天服用氯沙坦100毫克 | 用户每天服用美托洛尔50毫克和氯沙坦50毫克。
| 用户每天服用美托洛尔50毫克和氯沙坦100毫克。

Is a second-year student at McGill | Is a third-year student at McGill
| She is a second-year student at McGill, minoring in law.
| She is a third-year student at McGill, minoring in law.

Sees a nurse every other week | Sees a doctor every week | He sees a nurse every other week.
| He sees a doctor every week.

Swims every other day | Swims every day | He swims every other day. | He swims every day.

Habite à Lyon | Habite à Nantes | Elle habite à Lyon et aime le jazz.
| Elle habite à Nantes et aime le jazz.
"""


@pytest.mark.parametrize(("old", "summary", "right"), rows(CUTS))
def test_a_delete_cuts_its_clause(old, summary, right):
    assert mended(summary, old)[0] == right


@pytest.mark.parametrize(("old", "summary"), rows(OTHER_MATTERS))
def test_a_sentence_that_says_something_else_stays(old, summary):
    assert mended(summary, old) == (summary, [])


@pytest.mark.parametrize(("old", "summary"), rows(DOUBTFUL))
def test_a_doubtful_sentence_stays_and_is_quoted(old, summary):
    rest, left = mended(summary, old)
    assert rest == summary
    assert [it.sentence for it in left] == [summary]


@pytest.mark.parametrize(("old", "new", "summary", "right"), rows(CORRECTIONS))
def test_a_correction_changes_its_words_or_cuts_its_clause(old, new, summary, right):
    assert mended(summary, old, new)[0] == right


@pytest.mark.parametrize(
    ("old", "summary"),
    [
        ("Has a sister named Maya", "User has a sister named Maya. She is pregnant."),
        ("Works at Acme", "Her mentor Raj is an engineer. He works at Acme."),
        ("Is building a kiln", "She is building a kiln. It has two chambers."),
        ("在腾讯工作", "用户的妻子是设计师，在腾讯工作。"),
        ("Travaille chez Renault", "Sa femme est ingénieure et travaille chez Renault."),
    ],
)
def test_no_cut_changes_whom_or_what_a_clause_is_about(old, summary):
    assert mended(summary, old)[0] == summary


@pytest.mark.parametrize("introduction", ["Her husband is Bob.", "Bob, her husband, rows."])
def test_a_clause_about_a_named_other_stays_and_is_quoted(introduction):
    summary = f"{introduction} Bob works at Acme."
    rest, left = mended(summary, "Works at Acme")
    assert rest == summary
    assert [it.sentence for it in left] == ["Bob works at Acme."]


@pytest.mark.parametrize(
    ("others", "right"),
    [
        (["User's name is Tom Reed"], "Tom lives in Lisbon."),
        (["Goes by Tom"], "Tom lives in Lisbon."),
        (["Has a brother named Tom"], "Tom lives in Exampleton."),
        (["The cat's name is Tom"], "Tom lives in Exampleton."),
        ([], "Tom lives in Exampleton."),
    ],
)
def test_a_name_is_the_users_only_if_the_memory_says_so(others, right):
    summary, old = "Tom lives in Exampleton.", "Lives in Exampleton"
    assert mended(summary, old, "Lives in Lisbon", others)[0] == right


def test_a_clause_stays_while_a_live_fact_says_it():
    assert mended(THREE, "Lives in Exampleton", others=["Is based in Exampleton"]) == (THREE, [])


@pytest.mark.parametrize(
    ("old", "other", "summary"),
    [
        ("Parks on level 2 in bay 2", "Parks on level 1 in bay 2", "Parks on level 2 in bay 2."),
        ("Parks on level 1 in bay 2", "Parks on level 2 in bay 1", "Parks on level 1 in bay 2."),
        ("Has diabetes", "Her dog has diabetes", "She has diabetes."),
    ],
)
def test_a_fact_with_other_numbers_or_another_subject_is_no_twin(old, other, summary):
    assert mended(summary, old, others=[other]) == ("", [])


def test_a_fact_that_only_has_the_word_is_no_twin():
    others = ["Wrote a thesis on diabetes care in rural clinics"]
    assert mended("She has diabetes and rows.", "Has diabetes", others=others)[0] == "She rows."


def test_a_clause_stays_with_the_fact_that_accounts_for_it_better():
    summary = "She solved the maze puzzle with a depth-first search."
    others = ["Solved the maze puzzle with a depth-first search"]
    old = "Solved the river puzzle quickly with a search, after two hints from a friend"
    assert mended(summary, old, others=others)[0] == summary


def test_paragraphs_and_bullets_keep_their_lines():
    summary = "She rows. She keeps bees.\n\nPlans:\n- Sell the car\n- Paint the shed"
    assert mended(summary, "Keeps bees")[0] == summary.replace(" She keeps bees.", "")
    assert mended(summary, "Sell the car")[0] == summary.replace("- Sell the car\n", "")


def test_a_corrected_name_is_quoted_wherever_else_it_stands():
    summary = "She lives in Exampleton. Last week she asked for quiet restaurants in Exampleton."
    _, (left,) = mended(summary, "Lives in Exampleton", "Lives in Lisbon")
    assert left.corrected == "asked for quiet restaurants in Lisbon"


def test_a_corrected_clause_is_not_quoted_because_another_has_the_old_word():
    summary = "The fair is on 14 June in Faenza, and her thesis is due on 30 June."
    old, new = "The fair is on 14 June in Faenza", "The fair is on 5 September in Faenza"
    assert mended(summary, old, new) == (summary.replace("14 June", "5 September"), [])


UNSAFE_CORRECTIONS = """
Takes 20 mg of atorvastatin | Takes 40 mg of atorvastatin
| He takes atorvastatin 20 mg with lisinopril 20 mg.

Speaks French at B1 level | Speaks French at B2 level | She speaks German and French at B1 level.

The billing service runs on AWS | The billing service runs on GCP
| The billing service and the search service run on AWS.

User's son is 7 years old | User's son is 8 years old | User's son and niece are both 7 years old.

Atlas project is due in March | Atlas project is due in May
| She is juggling two deadlines: Atlas (due in March) and Borealis (due in March).

Works as a senior engineer at Stripe | Works as a senior engineer at Figma
| User is a senior engineer at Stripe, where he has led the fraud team since 2021.

Has two children | Has three children | She has two children, Ava and Leo, and rows.

Lives in Boston | Lives in Raleigh | She grew up in Boston.

用户的法语是B1水平 | 用户的法语是B2水平 | 用户的德语和法语都是B1水平。
"""


@pytest.mark.parametrize(("old", "new", "summary"), rows(UNSAFE_CORRECTIONS))
def test_a_correction_that_could_make_the_sentence_false_is_left_to_a_person(old, new, summary):
    rest, left = mended(summary, old, new)
    assert rest == summary
    assert [(it.sentence, it.is_ambiguous) for it in left] == [(summary, True)]


def test_no_correction_is_advised_for_the_dose_of_another_drug():
    summary = "He takes atorvastatin 20 mg daily and lisinopril 20 mg daily."
    old, new = "Takes 20 mg of atorvastatin daily", "Takes 40 mg of atorvastatin daily"
    assert mended(summary, old, new) == (summary.replace("20", "40", 1), [])


UNSAFE_CUTS = """
Is a nurse | He is married to a nurse and rows.

Has gout | He has a family history of gout.

Has a dog | She wants to have a dog and rows.

Does not smoke | He neither drinks nor smokes.

Is 12 years old | She has a beagle that is 12 years old and rows.

Is based in Dublin | She works for a startup based in Dublin.

Is learning Rust | She is teaching Rust and learning Italian.

Owns a Tesla | She is considering whether to own a Tesla.

Is selling the car | She has three plans: a new roof, selling the car, and a trip.

Bought a sailboat | She bought a sailboat. It needs a new mast.

Has a daughter named Mia | Mia is allergic to eggs. She starts school soon.
"""


@pytest.mark.parametrize(("old", "summary"), rows(UNSAFE_CUTS))
def test_a_cut_that_could_do_harm_is_neither_made_nor_advised(old, summary):
    rest, left = mended(summary, old)
    assert rest == summary
    assert [it.is_ambiguous for it in left] == [True]


def test_no_cut_is_advised_that_would_take_a_live_fact():
    summary = "He is applying for a bank loan to fund a second shop in the old town of Leeds."
    _, (left,) = mended(summary, "Is applying for a bank loan", others=["Funds a second shop"])
    assert left.is_ambiguous


def test_a_clause_stays_if_it_also_says_a_live_fact():
    summary, old = "She is learning German on Duolingo.", "Is learning German"
    assert mended(summary, old)[0] == ""
    assert mended(summary, old, others=["Uses Duolingo"])[0] == summary


def test_the_index_of_words_finds_what_a_scan_finds():
    facts = [fact(f"f{n}", f"Keeps {n} bees, beehive{n % 7} and café-{n}x") for n in range(300)]
    keys = [*map(str, range(300)), "bee", "beehive3", "cafe", "hive", "x", "keeps", "zebra"]
    indexed = LiveFacts(facts)
    assert list(map(indexed.with_key, keys)) == [LiveFacts(facts).with_key(key) for key in keys]
