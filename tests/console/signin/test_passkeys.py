from tests.support.people import PASSWORD

DEVICE = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
}


def give_password(page, site, person):
    page.context.clear_cookies()
    page.goto(site)
    page.fill("[name=login]", person.username)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")


def test_a_passkey_is_a_second_factor_and_a_sign_in_of_its_own(staff, settings, site, page):
    settings.SECOND_FACTOR_REQUIRED = True
    chromium = page.context.new_cdp_session(page)
    chromium.send("WebAuthn.enable")
    chromium.send("WebAuthn.addVirtualAuthenticator", {"options": DEVICE})

    give_password(page, site, staff.person)
    page.click("text=Add a passkey >> nth=-1")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.wait_for_url("**/webauthn/add/")
    page.check("[name=passwordless]")
    page.press("[name=name]", "Enter")
    assert len(page.inner_text("#secret").split()) == 10

    page.goto(f"{site}/accounts/security/")
    page.click("text=Add a passkey >> nth=-1")
    page.press("[name=name]", "Enter")
    assert "already holds one" in page.inner_text("#passkey-error")

    give_password(page, site, staff.person)
    page.wait_for_url("**/authenticate/")
    assert page.inner_text("button.primary") == "Use a passkey"
    page.click("text=Use a passkey")
    page.wait_for_url("**/t/acme/queue/")

    page.context.clear_cookies()
    page.goto(site)
    page.click("text=Sign in with a passkey")
    page.wait_for_url("**/t/acme/queue/")

    page.goto(f"{site}/accounts/security/")
    page.click("text=Remove")
    page.click("a:text('Use a passkey')")
    page.wait_for_url("**/webauthn/reauthenticate/*")
    page.click("#use-passkey")
    page.click("button:text('Remove')")
    page.wait_for_selector("text=second factor is required")

    page.context.clear_cookies()
    page.goto(site)
    page.click("text=Sign in with a passkey")
    assert "not accepted" in page.inner_text(".notice.danger")


def test_at_an_ip_address_the_page_says_why_passkeys_fail(site, page):
    page.goto(site.replace("localhost", "127.0.0.1"))
    page.click("text=Sign in with a passkey")
    assert "An IP address will not do" in page.inner_text("#passkey-error")
