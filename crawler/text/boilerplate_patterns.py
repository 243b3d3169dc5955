"""Patterns for truncation markers, access and consent notices, and footer lines. They match lower-case text."""

import re


def _join_alternatives(lines: str) -> str:
    return f"(?:{'|'.join(filter(None, lines.splitlines()))})"


_READ_MORE_PHRASES = r"""
\.\.\.|…
(?:read|see) (?:more|on\b|the (?:full|rest))[^.\n]{0,60}
read full \w+|full story
continue reading[^\n]{0,150}
weiterlesen|mehr lesen|lire la suite|leer más|seguir leyendo|leia mais
continua a leggere|leggi tutto|lees (?:meer|verder)|читать далее
"""
FEED_SIGNATURE_PATTERN = re.compile(r"the post .{1,300} (?:appeared first|first appeared) on .{1,100}$")
TRUNCATION_PATTERN = re.compile(_join_alternatives(_READ_MORE_PHRASES) + r"\W{0,6}(?:\ncomments)?$")

# Only imperative and first-person wording, so that an article about cookies does not match.
_CONSENT_PHRASES = r"""
\b(?:we|site|website)(?: and our [\w ]{0,20}partners)? (?:uses?|stores?) [^.\n]{0,40}(?:cookies|information|data)
accept (?:all|cookies)|reject all|necessary cookies|before you continue
your (?:consent|privacy (?:choices|settings))
manage (?:your )?(?:preferences|cookies|options|privacy)|cookie (?:settings|preferences)
wir (?:verwenden|nutzen) [^.\n]{0,40}cookies|wir und unsere [\w ]{0,10}partner|alle akzeptieren
ihre (?:einwilligung|zustimmung)
nous utilisons des cookies|(?:et|avec) nos [\w ]{0,10}partenaires|tout (?:accepter|refuser)|votre consentement
(?:utilizamos|usamos|utilizziamo|usiamo|gebruiken) (?:i )?cookie|nuestros socios|nostri partner
ace[ip]tar tod[oa]|accetta tutt|alles accepteren|[st]u consentimiento|tuo consenso
"""
_ACCESS_BLOCK_PHRASES = r"""
(?:subscribe|sign (?:in|up)|log ?in|register|subscription|trial)\b[^.\n]{0,50} to (?:continue|keep|read|unlock|access)
to (?:continue|keep) reading|to read (?:the (?:full|rest)|this (?:article|story))[^.\n]{0,40}(?:subscri|sign|log)
already (?:a (?:paid )?(?:subscriber|member)|have an account)
(?:article|story|content|post) is (?:only |exclusively )?(?:available|reserved|for|exclusive) [\w ]{0,20}(?:subscr|memb)
(?:subscribers|members)[ -]only
you(?:['’]ve| have) (?:reached|read|used) [^.\n]{0,40}(?:limit|free (?:articles|stories))
(?:enable|turn on) (?:javascript|js\b|cookies)|javascript is (?:disabled|required|not available)
checking (?:your browser|if the site)|(?:you are|you['’]re|are you) (?:a |not a )?(?:human|robot|bot)\b
just a moment\W*$|unusual (?:traffic|activity) from|^access denied|you have been blocked
disable (?:any |your )?ad ?blocker
page (?:you [\w ]{0,30})?(?:not|could not be|cannot be|can['’]t be) found
(?:jetzt|um) weiter(?:zu)?lesen|bereits abonnent|weiterlesen mit
réservée? (?:aux|à nos) abonné|déjà abonné|il vous reste [\d,. ]+%
para (?:seguir leyendo|continuar (?:leyendo|lendo))|ya eres suscriptor|exclusivo para (?:suscriptores|assinantes)
riservato agli abbonati|sei già abbonato|\bal abonnee
"""
CONSENT_NOTICE_PATTERN = re.compile(_join_alternatives(_CONSENT_PHRASES))
PAYWALL_NOTICE_PATTERN = re.compile(
    "to (?:continue|keep) reading|to read the (?:full|rest)|weiterzulesen|il vous reste|seguir leyendo"
)
ACCESS_BLOCK_PATTERN = re.compile(_join_alternatives(_ACCESS_BLOCK_PHRASES))

_CROSS_REFERENCE_PHRASES = r"""
(?:read|see) (?:more|also|next)|also read|related(?: \w+)?|tags|more(?: on [\w ]+)?|watch|don['’]t miss|recommended
(?:lesen sie|lies) auch|mehr zum thema|(?:à )?lire aussi|lee también|lea también|leia (?:também|mais)|leggi anche[\w ]*
lees ook|читайте также
"""
CROSS_REFERENCE_PATTERN = re.compile(r"\W*" + _join_alternatives(_CROSS_REFERENCE_PHRASES) + r" ?[:|>»–—]")

_FOOTER_PHRASES = r"""
\bfollow (?:us|him|her|them|me|[\w.' ]{1,40}) (?:on (?:twitter|x|facebook|instagram|bluesky)\b|@)
^\W*(?:sign up|subscribe) (?:for|to|here|now|today)|\b(?:sign up|subscribe) (?:for|to) [^.]{0,50}newsletter
^\W*(?:write to|e-?mail|contact|reach) [^.]{0,50}\w@\w|(?:can|may) be reached at
^\W*(?:©|copyright\W+\d{4})|all rights reserved
^\W*(?:additional )?(?:reporting|writing|editing) by |contributed (?:reporting|to this (?:report|story|article))
^\W*(?:click here|share (?:this|it)\b|like this (?:story|article)|leave a comment)
"""
FOOTER_LINE_PATTERN = re.compile(_join_alternatives(_FOOTER_PHRASES))
BOILERPLATE_LABEL_PATTERN = re.compile(
    r"\W*(?:advert(?:isement)?|anzeige|publicité|publicidad|story continues below[\w ]*|(?:\d+ )?comments)\W*"
)
_PROMO_PREFIXES = ("about ", "ready to", "get ", "join ", "want ")
_PROMO_KEYWORDS = (
    "subscri", "newsletter", "sign up", "cookie", "privacy", "click", "follow us", "share", "contact", "comment",
    "related", "read more", "learn more", "getty", "download", "rights reserved", "you may also", "you might also", "@",
    "affiliate", "commission",
)  # fmt: skip


def is_promotional(lowercase_text: str) -> bool:
    return lowercase_text.startswith(_PROMO_PREFIXES) or any(map(lowercase_text.__contains__, _PROMO_KEYWORDS))
