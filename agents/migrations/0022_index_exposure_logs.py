from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents", "0021_fill_exposure_logs")]

    operations = [
        migrations.RemoveIndex(model_name="exposure", name="exposure_by_run"),
        migrations.AddIndex(
            model_name="exposure",
            index=models.Index(fields=["ref", "log"], name="exposure_by_ref"),
        ),
        migrations.AddIndex(
            model_name="exposure",
            index=models.Index(
                condition=models.Q(("from_position__gt", 0)),
                fields=["log", "position"],
                name="hand_off_to",
            ),
        ),
        migrations.AddIndex(
            model_name="exposure",
            index=models.Index(
                condition=models.Q(("from_position__gt", 0), ("indirect", False)),
                fields=["log", "position"],
                name="direct_hand_off_to",
            ),
        ),
        migrations.AddIndex(
            model_name="exposure",
            index=models.Index(
                condition=models.Q(("from_position__gt", 0)),
                fields=["from_log", "from_position"],
                name="hand_off_from",
            ),
        ),
        migrations.AddIndex(
            model_name="mark",
            index=models.Index(fields=["lock", "key_digest"], name="mark_by_lock"),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(fields=["lock", "expires_at"], name="plan_by_lock"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["lock", "agent"], name="run_by_lock"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["log"], name="run_by_log"),
        ),
        migrations.AddConstraint(
            model_name="exposure",
            constraint=models.UniqueConstraint(fields=("log", "position"), name="exposure_in_log"),
        ),
    ]
