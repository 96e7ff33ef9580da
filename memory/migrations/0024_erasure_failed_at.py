from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0023_erasures")]

    operations = [
        migrations.AddField(
            model_name="erasure", name="failed_at", field=models.DateTimeField(null=True)
        ),
    ]
