rule retire:
    """Removes a result whose recipe has changed, and then marks the new recipe."""
    output:
        touch("{folder}/.recipes/{result}.recipe/{recipe}"),
    log:
        f"{LOGS}/retire/{{folder}}/{{result}}.{{recipe}}.log",
    wildcard_constraints:
        folder=rf"({RESULTS}|{REPORTS})(/[\w-]+)?",
        result=r"[\w-]+(\.\w+)?",
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "cd {wildcards.folder} 2> {log};"
        " rm -rf {wildcards.result} .recipes/{wildcards.result}.recipe/*"
