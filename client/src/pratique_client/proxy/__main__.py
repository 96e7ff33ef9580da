from pratique_client.proxy.cli import main

main()
