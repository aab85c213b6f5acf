"""Stores a few experiences and skills, and finds them by meaning, by keyword and by both."""

from uuid import NAMESPACE_URL, uuid5

import memdb

LESSONS = [
    ("sql", "Speed up a slow join between orders and customers", "Index the foreign key, then run ANALYZE."),
    ("sql", "Two transactions keep deadlocking on stock updates", "Lock the rows in the same order in both."),
    ("sql", "数据库连接超时了", "检查连接池的大小。"),
    ("python", "getUserName returns None after login", "Read the session after it is committed."),
    ("python", "The worker runs out of memory on large CSV files", "Stream the rows instead of loading them all."),
    ("deploy", "Upload fails with ERR_7731", "The bucket's token has expired: rotate it."),
    ("deploy", "The container restarts every few minutes", "Give the health check a longer start period."),
]
SKILLS = [
    memdb.Skill(name="explain_query", desc="Show the plan that the database chose for a SQL statement"),
    memdb.Skill(name="tail_logs", desc="Print the latest log lines of a running service"),
    memdb.Skill(name="send_email", desc="Send a message to a colleague"),
]
SEARCHES = [
    ("By meaning, with no word in common", "my program eats all the RAM", {"mode": "vector"}),
    ("By keyword, inside an identifier", "user name", {"mode": "keyword"}),
    ("By keyword, in Chinese", "为什么连接会超时", {"mode": "keyword"}),
    ("By both, the default", "what does ERR_7731 mean", {}),
    ("With a filter", "my query takes forever", {"where": {"tag": "sql"}}),
]

with memdb.connect() as db:
    # Keys that follow from the request let a second run replace the rows instead of adding more.
    lessons = [
        memdb.Experience(uuid=uuid5(NAMESPACE_URL, req), req=req, resp=resp, tag=tag) for tag, req, resp in LESSONS
    ]
    pool, skills = db.experiences("demo"), db.skills("demo")
    pool.add(lessons)
    skills.add(SKILLS)
    print(f"Stored {pool.count()} experiences and {skills.count()} skills.")

    for title, query, options in SEARCHES:
        print(f"\n{title}: {query!r}")
        for hit in pool.search(query, k=2, **options):
            print(f"  {hit.score:5.2f}  {hit.item.req} -> {hit.item.resp}")

    task = "find out why the service crashed"
    print(f"\nA skill for: {task!r}")
    for hit in skills.search(task, k=1):
        print(f"  {hit.score:5.2f}  {hit.item.name}: {hit.item.desc}")

print('\nNext, try: .venv/bin/memdb search experiences/demo "slow join"')
