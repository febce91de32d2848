"""Who may see the pages, and what a browser may do with them."""

from hmac import compare_digest

from flask import Flask, Response, request

from debriefd.web.render import render

ADDRESS = "127.0.0.1"
_REMEMBERED = 30 * 86400
"""Seconds for which a browser keeps the token after its last visit. The token ends with the view anyway."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no referrer at all, a browser also blanks the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def restrict(app: Flask, port: int, token: str) -> None:
    """Call it before anything else is registered, so that nothing runs for a request that is refused."""
    hosts = {name if port == 80 else f"{name}:{port}" for name in (ADDRESS, "localhost")}
    # Cookies know no ports, so two views at once need two names.
    cookie = f"debriefd-{port}"

    def is_token(given: str | None) -> bool:
        return compare_digest((given or "").encode(errors="replace"), token.encode())

    @app.before_request
    def admit() -> Response | None:
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in hosts:
            why = f"Open the address that `debriefd ui` printed, at {ADDRESS}:{port}."
        elif (origin or request.method not in ("GET", "HEAD")) and origin != f"http://{host}":
            why = "Only its own pages may ask. Open the address that `debriefd ui` printed."
        elif not (is_token(request.args.get("token")) or is_token(request.cookies.get(cookie))):
            why = "Open the whole address that `debriefd ui` printed. Its token is new at each start."
        else:
            return None
        return render("refusal.html", 403, why=why)

    @app.after_request
    def seal(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if response.status_code == 403:  # It can have no style sheet, and holds only our own words.
            policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
            response.headers["Content-Security-Policy"] = policy
        elif "token" in request.args or request.headers.get("Sec-Fetch-Mode") == "navigate":
            response.set_cookie(cookie, token, _REMEMBERED, httponly=True, samesite="Strict")
        return response
