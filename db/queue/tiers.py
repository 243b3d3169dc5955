from enum import StrEnum


class Tier(StrEnum):
    CRAWLER = "crawler"
    PREPROCESS = "preprocess"
    IR = "ir"
    PRESENTATION = "presentation"
