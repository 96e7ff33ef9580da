from pratique_client.hook.cli import main

main()
