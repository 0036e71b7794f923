//! `/v1/schedules`

use axum::Json;
use axum::extract::Path;
use axum::response::NoContent;

use crate::api::extract::{AsTenant, ByName, Document, Query, scope};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::tenant::{Saved, Schedule, ScheduleInfo};

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ScheduleInfo>>, Problem> {
    let read = |after: &str, limit| {
        let stored = tenant.definitions().page::<ScheduleInfo>(after, limit)?;
        Ok(stored.into_iter().map(|(_, schedule)| schedule).collect())
    };
    Ok(Json(paging.page(read, |schedule| schedule.name.clone())?))
}

pub(crate) async fn show(
    tenant: AsTenant<scope::Read>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Json<ScheduleInfo>, Problem> {
    Ok(Json(tenant.definition(&name)?))
}

pub(crate) async fn put(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
    Document(schedule): Document<Schedule>,
) -> Result<Saved<Json<ScheduleInfo>>, Problem> {
    Ok(tenant.put_schedule(&name, schedule).await?.map(Json))
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    tenant.delete_schedule(&name).await?;
    Ok(NoContent)
}
