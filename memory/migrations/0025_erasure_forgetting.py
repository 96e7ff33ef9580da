from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0024_erasure_failed_at")]

    operations = [
        migrations.AddField(
            model_name="erasure", name="forgetting", field=models.BooleanField(default=False)
        ),
    ]
