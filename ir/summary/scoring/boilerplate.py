"""Detects boilerplate and metadiscourse in an article. Every pattern expects a lower-case sentence."""

import re

# Prefixes of captions, credits, calls to action and editorial notes.
_BOILERPLATE_PREFIX_PATTERN = re.compile(
    r"""\W*(?:
        (?:photo(?:graph)?|image|picture|video|vidéo|file|caption|credit|crédit|source|illustration|related|read|watch
            |see|more|also|correction|disclosure|disclaimer|tag|note|foto|bild|quelle|fuente|fonte|imagen|imagem|stand
        )s?(?:\ \w+)?\ ?[:|]
        |(?:photo(?:graph)?|image|picture|illustration|written|edited|posted|produced|hosted|presented|music
            |(?:additional\ )?reporting)\ by\b
        |(?:last\ )?(?:updated|published|aktualisiert|veröffentlicht|publié|mis\ à\ jour|actualizado|publicado
            |atualizado|pubblicato|aggiornato)\b.{0,20}\d
        |(?:read|see|watch|learn|find\ out)\ (?:more|also|next|the\ full|our)|editor['’]s\ note|advertisement
        |(?:click|tap)\ (?:here|on|to|the)|(?:subscribe|sign\ (?:up|in)|log\ in|register|donate)\b
        |follow\ .{2,40}\ on\ (?:twitter|x\b|facebook|instagram)|(?:share|support|join|follow|help)\ (?:this|our|us)\b
        |please\b|thanks?\ (?:you\ )?for\ (?:reading|listening|watching)|for\ more\ (?:info|details|on|news)
        |(?:get|receive)\ (?:the\ latest|our|breaking|all\ the)|(?:contact|email|e-mail|write\ to)\ (?:us|the\ author)
        |in\ this\ .{0,40}photo|i\ (?:would\ like\ to\ be\ emailed|agree\ to\ (?:the|receive))
        |by\ (?:signing\ up|clicking)
        |(?:more\ info\w*|(?:mehr|weitere)\ info\w*|plus\ d['’]info\w*|m[áa]i?s\ informa\w+|maggiori\ info\w*)
            \ (?:at|unter|auf|sur|en|em|su)\b
        |(?:this\ is\ a\ )?(?:developing|breaking\ news)\ story|more\ to\ (?:come|follow)|ampliaremos|en\ desarrollo
        |this\ (?:article|story|post|episode|content)\ (?:was|has\ been|first|originally|contains|may|is\ (?:part|from))
        |(?:[àa]\ )?(?:lire|voir|regarder|écouter)\ (?:aussi|également)|[àa]\ ne\ pas\ manquer|sur\ le\ même\ sujet
        |(?:abonnez|inscrivez|connectez)-vous|(?:suivez|soutenez|rejoignez)-nous|cliquez
        |(?:lesen|abonnieren|unterstützen|folgen|melden|klicken)\ sie|mehr\ zum\ thema|auch\ interessant|anzeige\b
        |(?:lee|lea|leia|leggi|veja|guarda)\ (?:tamb|anche|mais|más)|te\ (?:puede\ interesar|recomendamos)
        |suscríb|síguenos|haz\ clic|assine\b|inscreva-se|siga-nos|clique\b|abbonati|iscriviti|seguici|clicca
    )""",
    re.VERBOSE,
)
_BOILERPLATE_SUBSTRINGS = (
    # URLs, credits and captions
    ".com/", ".org/", "pic.twitter",
    "©", "://", "(@", " | ", "all rights reserved", "getty images", "file photo", "ap photo", "reuters/",
    "/afp", "afp/", "/dpa", "contributed to this", "appeared first on", "(photo", "(image", "(credit", "(foto",
    "(pictured", "is pictured", "are pictured", "poses for a", ", left, ", ", right, ", "(left)", "(right)",
    "symbolbild", "symbolfoto", "archivbild", "archivfoto", "(links)", "(rechts)", "(l.)", "(r.)",
    "d'illustration", "d’illustration", "imagen de archivo", "foto de archivo", "foto d'archivio", "(à gauche)",
    "(à droite)", "riproduzione riservata", "droits réservés", "derechos reservados", "direitos reservados",
    # Calls to action and sponsors
    "click here", "our newsletter", "your inbox", "we use cookies", "affiliate link", "affiliate commission",
    "earn a commission", "enable javascript", "our journalism", "your subscription", "your support",
    "our privacy", "privacy notice", "brought to you by", "is sponsored by", "our sponsor", "sponsored content",
    "browser does not support", "been compensated by", "opinions are my", "opinions are mine", "unlimited access",
    "small commission", "no extra cost to you",
    "promo code", "patreon.com", "unseren newsletter", "unserem newsletter", "ihre spende", "affiliate-link",
    "notre newsletter", "réservé aux abonnés", "réservée aux abonnés", "sponsorisé par", "nuestra newsletter",
    "nuestro boletín", "nuestro canal", "nossa newsletter", "nosso canal", "nostra newsletter", "nostro canale",
)  # fmt: skip
PHOTO_CREDIT_PATTERN = re.compile(
    r"\(?(?:photo|image|picture|credit|crédit|foto|bild)\w*(?: by\b| ?[:/])|©"
    r"|.*(?:getty|ap photo|reuters|\b(?:afp|dpa|efe|epa|imago)\b)"
)
# Sentences about the article itself, or about unanswered requests for comment.
_METADISCOURSE_PATTERN = re.compile(
    r"\W*(?:here(?: are| is|['’]s)|read (?:on|up)|for links|keep reading|check out"
    r"|take a (?:closer )?look|let['’]s|below\b|voici"
    r"|découvrez|on vous (?:explique|dit)|(?:hier )?erfahren sie|te (?:contamos|explicamos)|confira|saiba"
    r"|(?:today|in this (?:\w+ )?(?:article|post|guide|video)),? (?:we|i|you)|this is the .{0,30}you need to know"
    r"|ecco|scopri)\b"
)
_METADISCOURSE_SUBSTRINGS = (
    " below.",
    " below,",
    " above.",
    "declined to comment",
    " for comment",
    "not immediately respond",
)


def is_boilerplate_sentence(lowercase_text: str) -> bool:
    return bool(_BOILERPLATE_PREFIX_PATTERN.match(lowercase_text)) or any(
        map(lowercase_text.__contains__, _BOILERPLATE_SUBSTRINGS)
    )


def is_metadiscourse(lowercase_text: str) -> bool:
    return bool(_METADISCOURSE_PATTERN.match(lowercase_text)) or any(
        map(lowercase_text.__contains__, _METADISCOURSE_SUBSTRINGS)
    )
