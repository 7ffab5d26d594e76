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


@MIGRATIONS()
def m003_statuses_and_evaluations(db: Database) -> None:
    """A status takes the whole fold to tell, so `RunDatabase` keeps it in a table as it appends."""
    db.table("statuses").create({"id": int, "status": str}, pk="id", not_null={"status"})
    db.execute("DROP VIEW prompts")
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
            json_extract(payload, '$.context') AS context,
            status
        FROM records LEFT JOIN statuses ON statuses.id = seq WHERE kind = 'proposed'
        """,
    )
    db.create_view(
        "evaluations",
        """
        SELECT seq, step, time,
            json_extract(value, '$.prompt') AS prompt,
            json_extract(value, '$.base') AS base,
            json_extract(value, '$.novel') AS novel,
            json_extract(value, '$.h') AS h,
            json_extract(value, '$.overall') AS overall,
            json_extract(value, '$.balanced') AS balanced,
            json_extract(value, '$.words_only.overall') AS words_only_overall,
            json_extract(payload, '$.linear_head') AS linear_head,
            json_extract(payload, '$.base_images') AS base_images,
            json_extract(payload, '$.novel_images') AS novel_images,
            nullif(json_extract(payload, '$.overrides'), '[]') AS overrides
        FROM records, json_each(payload, '$.rows') WHERE kind = 'evaluated'
        """,
    )


@MIGRATIONS()
def m004_senders(db: Database) -> None:
    """The lock file of a client that waits for its command. Once that client is gone, so is the command."""
    db.table("commands").add_column("sender", str)
