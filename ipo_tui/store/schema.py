"""The migrations of a run's database. A released one is never edited; add the next."""

from sqlite_utils import Database, Migrations

MIGRATIONS = Migrations("ipo_tui")


@MIGRATIONS()
def m001_tables(db: Database) -> None:
    db.table("records").create(
        {"seq": int, "time": float, "step": int, "kind": str, "version": int, "payload": str},
        pk="seq",
        not_null={"time", "step", "kind", "version", "payload"},
    )
    db.table("commands").create({"id": int, "time": float, "kind": str, "payload": str, "ack": str}, pk="id")
    db.execute("CREATE INDEX waiting ON commands (id) WHERE ack IS NULL")
    db.table("live").create({"key": str, "value": str}, pk="key")
    for verb in ("UPDATE", "DELETE"):
        db.execute(
            f"CREATE TRIGGER records_no_{verb.lower()} BEFORE {verb} ON records "
            "BEGIN SELECT RAISE(ABORT, 'records are appended, never changed'); END"
        )


@MIGRATIONS()
def m002_views(db: Database) -> None:
    db.create_view(
        "prompts",
        """
        SELECT seq AS id, step,
            (SELECT group_concat(value, ' | ') FROM json_each(payload, '$.prompt_set.templates')) AS prompt,
            json_array_length(payload, '$.prompt_set.sentences') AS sentences,
            json_extract(payload, '$.score.accuracy') AS accuracy,
            json_extract(payload, '$.score.loss') AS loss,
            json_extract(payload, '$.origin') AS origin,
            json_extract(payload, '$.status') AS first_status,
            json_extract(payload, '$.reason') AS reason,
            json_extract(payload, '$.context') AS context
        FROM records WHERE kind = 'proposed'
        """,
    )
    db.create_view(
        "meta_prompts",
        """
        SELECT seq, step, json_extract(payload, '$.llm') AS llm, json_extract(payload, '$.text') AS text
        FROM records WHERE kind = 'asked'
        """,
    )
    db.create_view(
        "replies",
        """
        SELECT seq, step, json_extract(payload, '$.reply.text') AS text,
            json_extract(payload, '$.reply.input_tokens') AS input_tokens,
            json_extract(payload, '$.reply.output_tokens') AS output_tokens,
            json_extract(payload, '$.usd') AS usd
        FROM records WHERE kind = 'replied'
        """,
    )
