//! Which campaign a command is about.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{hints, print};
use crate::campaign::CampaignSummary;
use crate::git::Repo;
use crate::home::launch::Launch;
use crate::home::root::{self, Root};
use crate::home::secrets::Secrets;
use crate::home::status::Status;
use crate::home::{Home, RepoRecord, file};
use crate::refusal::{OrRefuse, Refusal};

#[derive(Args, Clone, Debug, Default)]
pub struct Selection {
    /// The campaign's folder
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "campaign")]
    pub home: Option<PathBuf>,
    /// The campaign's name among those of this repository
    #[arg(long, global = true, value_name = "SLUG", value_parser = slug)]
    pub campaign: Option<String>,
    /// The repository [default: the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub repo: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Of several campaigns, the latest will do.
    Read,
    Act,
    /// As `Act`, but a home that was named may have been deleted.
    Stop,
    /// As `Act`, but a home that was named is created.
    Prepare,
    /// Creates the home, and `default` if there is none. It works in the folder given now.
    Create,
}

pub struct Chosen {
    pub home: Home,
    /// The folder that the campaign works in.
    pub folder: PathBuf,
}

impl Chosen {
    /// None outside git, and when the folder has gone.
    pub fn repo(&self) -> Option<Repo> {
        Repo::discover(&self.folder).ok().flatten()
    }
}

impl Selection {
    pub fn choose(&self, intent: Intent) -> Result<Chosen, Refusal> {
        let named = self.named_home()?;
        let is_by_key = named.is_none();
        let home = named.map_or_else(|| self.under_the_root(intent), Ok)?;
        refuse_another_users(&home, intent)?;
        let is_new = !home.path().exists();
        match intent {
            Intent::Read | Intent::Act if is_new => return Err(no_campaign_at(&home)),
            Intent::Read | Intent::Act | Intent::Stop | Intent::Prepare | Intent::Create => {}
        }
        // Damage to this record must not stand in the way of a stop.
        let recorded = match home.repo_record() {
            Err(_) if matches!(intent, Intent::Read | Intent::Stop) => None,
            Err(_) if !home.path().is_dir() => None,
            read => read?,
        };
        let is_stated = is_by_key || self.repo.is_some() || intent == Intent::Create;
        if let Some(recorded) = recorded.as_ref().filter(|_| is_stated) {
            refuse_another(&home, recorded, &self.repo_record()?)?;
        }
        if recorded.is_none() && matches!(intent, Intent::Create | Intent::Prepare) {
            let record = self.repo_record()?;
            refuse_unless_text(&record.folder, "--repo")?;
            refuse_unless_text(&record.identity, "--repo")?;
            refuse_unless_text(home.path(), "--home")?;
            home.create()?;
            if is_new {
                hide_from_git(&home)?;
            }
            if intent == Intent::Create {
                home.record_repo(&record)?;
            }
        }

        // Whatever needs the launch reads it again, and says what is wrong with it.
        let launch = Launch::read(&home).ok().flatten();
        let launched_in = launch.as_ref().map(|launch| launch.repo.clone());
        let known =
            (intent != Intent::Create).then(|| launched_in.or(recorded.map(|it| it.folder)));
        let folder = match known.flatten() {
            Some(folder) => folder,
            None if is_stated => self.repo_record()?.folder,
            None => std::env::current_dir().unwrap_or_default(),
        };
        print::hide(Secrets::of_launch(&home, launch.as_ref()));
        hints::are_about(&home);
        Ok(Chosen { home, folder })
    }

    pub fn names_a_campaign(&self) -> bool {
        self.home.is_some() || self.campaign.is_some()
    }

    /// The options that choose this home from the current folder, if it needs no `--home`.
    pub(super) fn shortest_name(home: &Home) -> Option<String> {
        let plain = Self::default();
        let inherited = plain.named_home().ok()?;
        if inherited.as_ref() == Some(home) {
            return Some(String::new());
        }
        let (root, name) = (Root::from_environment().ok()?, slug(&home.name()).ok()?);
        if root.campaign(&plain.key_folder().ok()?, &name) != *home {
            return None;
        }
        let is_alone = inherited.is_none() && root::neighbours_of(home).is_empty();
        Some(if is_alone { String::new() } else { format!(" --campaign {name}") })
    }

    /// The home that a launch would use, unless it has yet to be created.
    pub fn existing_home(&self) -> Result<Option<Home>, Refusal> {
        let home = self.home_to_launch_in()?;
        Ok(home.watchdog_dir().is_dir().then_some(home))
    }

    /// It need not exist, and is not created.
    pub fn home_to_launch_in(&self) -> Result<Home, Refusal> {
        let home = self.named_home()?.map_or_else(|| self.under_the_root(Intent::Create), Ok)?;
        refuse_another_users(&home, Intent::Create)?;
        Ok(home)
    }

    fn named_home(&self) -> Result<Option<Home>, Refusal> {
        // The parser sees the conflict only where both are on one side of the subcommand.
        if self.home.is_some() && self.campaign.is_some() {
            return Err(Refusal::new(
                "--home and --campaign each name a campaign",
                "give only one",
            ));
        }
        let inherited = std::env::var_os("TRIBE_CAMPAIGN_HOME").filter(|path| !path.is_empty());
        let inherited = inherited.filter(|_| self.campaign.is_none()).map(PathBuf::from);
        Ok(self.home.clone().or(inherited).map(|path| Home::at(&path)))
    }

    /// `--repo`, or the current folder.
    pub fn repo_record(&self) -> Result<RepoRecord, Refusal> {
        let given = self.repo.as_deref().unwrap_or(Path::new("."));
        let attempt = || format!("cannot use the folder {}", given.display());
        let next_step = "pass --repo with the folder that the campaign works in";
        let folder = given.join(".").canonicalize().or_refuse(attempt(), next_step)?;
        let repo = Repo::discover(&folder).or_refuse(attempt(), next_step)?;
        let identity = repo.map_or_else(|| folder.clone(), |repo| repo.common_dir().to_owned());
        Ok(RepoRecord { folder, identity })
    }

    /// The folder after which the root files this repository's campaigns.
    fn key_folder(&self) -> Result<PathBuf, Refusal> {
        let RepoRecord { folder, identity } = self.repo_record()?;
        Ok(if identity == folder { folder } else { identity.parent().unwrap_or(&identity).into() })
    }

    fn under_the_root(&self, intent: Intent) -> Result<Home, Refusal> {
        let (root, key) = (Root::from_environment()?, &self.key_folder()?);
        if let Some(slug) = &self.campaign {
            return Ok(root.campaign(key, slug));
        }
        let all = root.campaigns_of(key);
        match (all.as_slice(), intent) {
            ([], Intent::Create) => return Ok(root.campaign(key, "default")),
            ([], _) => {
                return Err(Refusal::new(
                    format!("there is no campaign for {}", key.display()),
                    "start one with `tribe run` or `tribe supervise`; `tribe ls` lists all others",
                ));
            }
            ([only], _) => return Ok(only.clone()),
            _ => {}
        }
        let live: Vec<_> =
            all.iter().filter(|home| CampaignSummary::take(home).is_live()).cloned().collect();
        let candidates = if live.is_empty() { &all } else { &live };
        match (candidates.as_slice(), candidates.iter().max_by_key(|home| last_change(home))) {
            ([only], _) => Ok(only.clone()),
            (_, Some(latest)) if intent == Intent::Read => {
                print::note(format_args!("showing '{}', the latest of several", latest.name()));
                Ok(latest.clone())
            }
            _ => {
                let names: Vec<_> = all.iter().map(Home::name).collect();
                Err(Refusal::new(
                    format!("this repository has several campaigns: {}", names.join(", ")),
                    "choose one with --campaign",
                ))
            }
        }
    }
}

/// Or an agent's `git add --all`, and each pause's snapshot, would take in the logs and `--env` values.
fn hide_from_git(home: &Home) -> Result<(), Refusal> {
    if let Ok(Some(_)) = Repo::discover(home.path()) {
        file::write_bytes(&home.path().join(".gitignore"), b"*\n")?;
    }
    Ok(())
}

pub fn no_campaign_at(home: &Home) -> Refusal {
    Refusal::new(
        format!("there is no campaign at {}", home.path().display()),
        "`tribe ls` lists the campaigns; `tribe run` or `tribe supervise` starts one",
    )
}

/// A home that we cannot see into would look empty, and files of ours would lock its owner out.
fn refuse_another_users(home: &Home, intent: Intent) -> Result<(), Refusal> {
    let cause = match home.watchdog_dir().metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            format!("cannot read the home {}: {error}", home.path().display())
        }
        Ok(found) if found.uid() != platform::machine::user_id() && intent != Intent::Read => {
            format!("the home {} belongs to the user {}", home.path().display(), found.uid())
        }
        Ok(_) | Err(_) => return Ok(()),
    };
    Err(Refusal::new(cause, "run this command as the user who started the campaign"))
}

/// The files of a home are JSON, which cannot hold any other path.
fn refuse_unless_text(path: &Path, option: &str) -> Result<(), Refusal> {
    path.to_str().map(drop).ok_or_else(|| {
        let cause = format!("the path {} is not UTF-8 text", path.display());
        Refusal::new(cause, format!("rename that folder, or choose another with {option}"))
    })
}

fn refuse_another(home: &Home, recorded: &RepoRecord, here: &RepoRecord) -> Result<(), Refusal> {
    // The folders are equal where `git init` came after the first launch.
    if recorded.identity == here.identity || recorded.folder == here.folder {
        return Ok(());
    }
    Err(Refusal::new(
        format!(
            "the home {} belongs to {}, not to {}",
            home.path().display(),
            recorded.folder.display(),
            here.folder.display()
        ),
        "pass that folder as --repo, or choose another --campaign or --home",
    ))
}

fn last_change(home: &Home) -> Option<std::time::SystemTime> {
    Status::file(home).metadata().or_else(|_| home.path().metadata()).ok()?.modified().ok()
}

fn slug(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let is_slug = text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
    is_slug.then(|| text.to_owned()).ok_or("use letters, digits, '-', '_' and '.', as in night-2")
}
