from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0029_stop_asking"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="call",
            name="call_in_queue",
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("state", "queued"), ("state", "held"), _connector="OR"),
                fields=["tenant", "state", "-flagged", "-risk", "due_at", "id", "approver"],
                name="call_in_queue",
            ),
        ),
    ]
