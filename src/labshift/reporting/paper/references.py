"""The sources of the methods. Each is cited where the methods' text first uses it."""

import re
from collections.abc import Sequence

GUIDELINES = {
    "TRIPOD+AI": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance "
    "for reporting clinical prediction models that use regression or machine learning methods. "
    "BMJ. 2024;385:e078378.",
    "TRIPOD-Cluster": "Debray TPA, Collins GS, Riley RD, et al. Transparent reporting of "
    "multivariable prediction models developed or validated using clustered data: TRIPOD-Cluster "
    "checklist. BMJ. 2023;380:e071018.",
    "REMARK": "McShane LM, Altman DG, Sauerbrei W, et al. Reporting recommendations for tumor "
    "marker prognostic studies (REMARK). J Natl Cancer Inst. 2005;97(16):1180-1184.",
}

# The words that call for each, as a regular expression. The citation follows them.
METHODS = {
    r"logistic regression with a lasso penalty|a lasso(?= trained)": "Tibshirani R. Regression "
    "shrinkage and selection via the lasso. J R Stat Soc Series B. 1996;58(1):267-288.",
    r"Cox regression with a lasso penalty": "Tibshirani R. The lasso method for variable selection "
    "in the Cox model. Stat Med. 1997;16(4):385-395.",
    r"an elastic-net penalty": "Zou H, Hastie T. Regularization and variable selection via the "
    "elastic net. J R Stat Soc Series B. 2005;67(2):301-320.",
    r"weighted by a ridge fit": "Zou H. The adaptive lasso and its oracle properties. J Am Stat "
    "Assoc. 2006;101(476):1418-1429.",
    r"Cox regression|a Cox model(?= made)": "Cox DR. Regression models and life-tables. J R Stat "
    "Soc Series B. 1972;34(2):187-220.",
    r"scikit-learn's random forest": "Breiman L. Random forests. Mach Learn. 2001;45(1):5-32.",
    r"(?:by|and) ComBat": "Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray "
    "expression data using empirical Bayes methods. Biostatistics. 2007;8(1):118-127.",
    r"by chained equations": "White IR, Royston P, Wood AM. Multiple imputation using chained "
    "equations: issues and guidance for practice. Stat Med. 2011;30(4):377-399.",
    r"internal-external cross-validation": "Steyerberg EW, Harrell FE Jr. Prediction models need "
    "appropriate internal, internal-external, and external validation. J Clin Epidemiol. "
    "2016;69:245-247.",
    r"bootstrap resamples of (?:patients|sample groups)|Harrell's C": "Harrell FE Jr, Lee KL, "
    "Mark DB. Multivariable prognostic models: issues in developing models, evaluating assumptions "
    "and adequacy, and measuring and reducing errors. Stat Med. 1996;15(4):361-387.",
    r"DeLong's variance": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two "
    "or more correlated receiver operating characteristic curves: a nonparametric approach. "
    "Biometrics. 1988;44(3):837-845.",
    r"spline curves": "Van Calster B, McLernon DJ, van Smeden M, et al. "
    "Calibration: the Achilles heel of predictive analytics. BMC Med. 2019;17(1):230.",
    r"and decision curves": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for "
    "evaluating prediction models. Med Decis Making. 2006;26(6):565-574.",
    r"cumulative/dynamic area under the ROC curve": "Blanche P, Dartigues JF, Jacqmin-Gadda H. "
    "Estimating and comparing time-dependent areas under receiver operating characteristic curves "
    "for censored event times with competing risks. Stat Med. 2013;32(30):5381-5397.",
    r"Uno's(?: C)?": "Uno H, Cai T, Pencina MJ, et al. On the C-statistics for evaluating overall "
    "adequacy of risk prediction procedures with censored survival data. Stat Med. "
    "2011;30(10):1105-1117.",
    r"Fine and Gray's": "Fine JP, Gray RJ. A proportional hazards model for the subdistribution of "
    "a competing risk. J Am Stat Assoc. 1999;94(446):496-509.",
    r"Bayesian random-effects meta-analysis": "Higgins JPT, Thompson SG, Spiegelhalter DJ. A "
    "re-evaluation of random-effects meta-analysis. J R Stat Soc Series A. 2009;172(1):137-159.",
    r"modified Hartung-Knapp intervals": "Röver C, Knapp G, Friede T. Hartung-Knapp-Sidik-Jonkman "
    "approach and its modification for random-effects meta-analysis with few studies. BMC Med Res "
    "Methodol. 2015;15:99.",
    r"Nadeau and Bengio's": "Nadeau C, Bengio Y. Inference for the generalization error. Mach "
    "Learn. 2003;52(3):239-281.",
    r"Grambsch and Therneau's": "Grambsch PM, Therneau TM. Proportional hazards tests and "
    "diagnostics based on weighted residuals. Biometrika. 1994;81(3):515-526.",
    r"Barnard and Rubin's": "Barnard J, Rubin DB. Small-sample degrees of freedom with multiple "
    "imputation. Biometrika. 1999;86(4):948-955.",
    r"Aalen-Johansen": "Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous "
    "Markov chains based on censored observations. Scand J Stat. 1978;5(3):141-150.",
    r"at risk at the landmark": "van Houwelingen HC. Dynamic prediction by landmarking in event "
    "history analysis. Scand J Stat. 2007;34(1):70-85.",
    r"Brant's": "Brant R. Assessing proportionality in the proportional odds model for ordinal "
    "logistic regression. Biometrics. 1990;46(4):1171-1178.",
    r"Janes and others \(2014\)": "Janes H, Brown MD, Huang Y, et al. An approach to evaluating "
    "and comparing biomarkers for patient treatment selection. Int J Biostat. 2014. "
    "doi:10.1515/ijb-2012-0052.",
    r"augmented inverse-probability weighting": "Robins JM, Rotnitzky A, Zhao LP. Estimation of "
    "regression coefficients when some regressors are not always observed. J Am Stat Assoc. "
    "1994;89(427):846-866.",
}


class Bibliography:
    """Numbers the sources in the order in which they are cited."""

    def __init__(self) -> None:
        self._sources: list[str] = []

    def cite(self, source: str) -> str:
        self._sources.append(source)
        return f"[{len(self._sources)}]"

    def cited(self, paragraph: str) -> str:
        """With a number after the first use of each method that has not been cited yet."""
        uses = sorted(
            (found.end(), source)
            for words, source in METHODS.items()
            if source not in self._sources and (found := re.search(words, paragraph))
        )
        parts, start = [], 0
        for end, source in uses:
            parts += [paragraph[start:end], " ", self.cite(source)]
            start = end
        return "".join([*parts, paragraph[start:]])

    @property
    def entries(self) -> Sequence[str]:
        return [f"[{place}] {source}" for place, source in enumerate(self._sources, start=1)]
