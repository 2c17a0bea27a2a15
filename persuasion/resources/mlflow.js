// It runs before MLflow's app. The names of the stored values are MLflow's own.
function openOn(experiment, table) {
  const stored = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  const ours = `persuasion.table.${experiment}`;
  // The user's own choice of columns stays until the runs need others.
  if (localStorage.getItem(ours) !== JSON.stringify(table) || !localStorage.getItem(stored)) {
    localStorage.setItem(ours, JSON.stringify(table));
    localStorage.setItem(stored, JSON.stringify({ ...JSON.parse(localStorage.getItem(stored)), ...table }));
  }
  if (!localStorage.getItem("mlflow.workflowType_v1")) {
    localStorage.setItem("mlflow.workflowType_v1", JSON.stringify("machine_learning"));
    localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true"); // it hides columns
  }
  if (["", "#", "#/"].includes(location.hash)) {
    const { orderByKey, orderByAsc, searchFilter } = table;
    const order = new URLSearchParams({ orderByKey, orderByAsc, searchFilter });
    history.replaceState(null, "", `#/experiments/${experiment}/runs?${order}`);
  }
}
